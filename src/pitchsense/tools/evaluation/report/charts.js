// The time-series charts. A click on a chart seeks to that time.
const CHART_MARGIN = { l: 60, r: 145, t: 5, b: 25 };
const ROBOT_COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555", "#882255"];
const TRUST_COLORS = { trusted: "#009e73", "partly trusted": "#e69f00", ignored: "#c1121f" };
const EVENT_SYMBOLS = { reset: "circle", mirrored: "diamond", lost: "x", ambiguous: "triangle-up" };
const MAX_GAP_BINS = 3; // A line is interrupted between points that are further apart.
const MIN_TRUSTED_FRACTION = 0.9, MAX_IGNORED_FRACTION = 0.1;

const parseEvent = ([time, robot, text]) => ({ time, robot, text });
const formatRobot = (robot) => `robot ${robot}`;

function appendElement(parent, tag, textContent = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent, className }));
}

// Returns one line for each robot's series of [time, value] points. With showGaps, missing bins interrupt the line.
function makeSeriesTraces(seriesByRobot, startTime, showGaps = true) {
  return Object.entries(seriesByRobot).map(([robot, { binWidth, points }]) => {
    const x = [], y = [];
    let previousTime = Infinity;
    for (const [time, value] of points) {
      if (showGaps && time - previousTime > MAX_GAP_BINS * binWidth) {
        x.push(time - startTime);
        y.push(null);
      }
      x.push(time - startTime);
      y.push(value);
      previousTime = time;
    }
    const line = { color: ROBOT_COLORS[(robot - 1) % ROBOT_COLORS.length], width: 1.3 };
    return { x, y, name: formatRobot(robot), meta: robot, mode: "lines", line };
  });
}

function makeEventTraces(events, startTime) {
  return Object.entries(Object.groupBy(events, ({ text }) => text)).map(([name, group]) => ({
    x: group.map(({ time }) => time - startTime),
    y: group.map(({ robot }) => formatRobot(robot)),
    name, mode: "markers", marker: { symbol: EVENT_SYMBOLS[name], size: 10 },
  }));
}

function classifyTrust(acceptedFraction) {
  if (acceptedFraction > MIN_TRUSTED_FRACTION) return "trusted";
  return acceptedFraction < MAX_IGNORED_FRACTION ? "ignored" : "partly trusted";
}

// Returns a trace of horizontal bars for each trust level. Adjacent bins of one level merge into one bar.
function makeTrustTraces(seriesByRobot, startTime) {
  const bars = [];
  for (const [robot, { binWidth, points }] of Object.entries(seriesByRobot)) {
    for (const [time, acceptedFraction] of points) {
      const level = classifyTrust(acceptedFraction), end = time - startTime, previous = bars.at(-1);
      if (previous?.robot === robot && previous.level === level && end - previous.end < 1.5 * binWidth) {
        previous.end = end;
      } else {
        bars.push({ robot, level, start: end - binWidth, end });
      }
    }
  }
  const barsByLevel = Object.groupBy(bars, ({ level }) => level);
  return Object.entries(TRUST_COLORS).filter(([level]) => level in barsByLevel).map(([level, color]) => ({
    x: barsByLevel[level].flatMap(({ start, end }) => [start, end, null]),
    y: barsByLevel[level].flatMap(({ robot }) => [formatRobot(robot), formatRobot(robot), null]),
    name: level, mode: "lines", line: { color, width: 12 },
  }));
}

// Draws the charts into parent, and returns a function that moves their cursors to a time.
function drawCharts(data, parent, seekToTime) {
  const [startTime = 0] = data.times, robots = Object.keys(data.estimates);
  const duration = Math.max((data.times.at(-1) ?? 0) - startTime, 1);
  const robotAxis = { type: "category", categoryarray: robots.map(formatRobot), range: [robots.length - 0.5, -0.5] };
  const distanceAxis = { ticksuffix: " m", rangemode: "tozero" };
  const charts = [];

  function addChart(title, note, traces, yaxis) {
    if (!traces.length) return;
    appendElement(parent, "h2", title);
    appendElement(parent, "p", note, "note");
    const container = appendElement(parent, "div", "", "chart"), plot = appendElement(container, "div");
    const height = yaxis === robotAxis ? 45 + 22 * robots.length : 190;
    const xaxis = { ticksuffix: " s", range: [0, duration] }, margin = { ...CHART_MARGIN, autoexpand: false };
    Plotly.newPlot(plot, traces, { height, margin, xaxis, yaxis: { ...yaxis }, showlegend: true }, PLOT_CONFIG);
    plot.on("plotly_click", ({ points: [point] }) => seekToTime(startTime + point.x, point.data.meta));
    charts.push({ plot, cursor: appendElement(container, "div", "", "cursor") });
  }

  const gospaTraces = Object.keys(data.scores ?? {}).map((category) => ({
    x: data.times.map((time) => time - startTime),
    y: data.gospa[category],
    name: category, mode: "lines", line: { color: CATEGORY_COLORS[category] },
  }));
  const packetTraces = makeSeriesTraces(data.packetCount, startTime, false)
    .map((trace) => ({ ...trace, stackgroup: "team", stackgaps: "interpolate" }));

  addChart("Error over time", "GOSPA per true object, over the whole team.", gospaTraces, distanceAxis);
  addChart("Resets", "When a robot left the tracking state, reinitialized its pose, or had it mirrored by its team.",
    makeEventTraces(data.events.map(parseEvent), startTime), robotAxis);
  addChart("Teammate trust", "Whether teammates accepted each robot's reports. In a gap, none was received.",
    makeTrustTraces(data.acceptedReportFraction, startTime), robotAxis);
  addChart("Innovations", "The distance from the pose predicted by odometry to the updated pose; 1 rad counts as 2 m.",
    makeSeriesTraces(data.poseCorrection, startTime), distanceAxis);
  addChart("Outlier percepts", "The fraction of percepts that match no line or landmark.",
    makeSeriesTraces(data.outlierRatio, startTime), { tickformat: ".0%", rangemode: "tozero" });
  addChart("Disagreement between teammates",
    "The median distance from a robot's ball estimate to those of the teammates that also detect the ball.",
    makeSeriesTraces(data.ballDisagreement, startTime), distanceAxis);
  addChart("Packets sent", "Cumulative counts, stacked to the team's total.", packetTraces, {});

  return (time) => {
    for (const { plot, cursor } of charts) {
      const [low, high] = plot.layout.xaxis.range, fraction = (time - startTime - low) / (high - low);
      cursor.hidden = fraction < 0 || fraction > 1;
      cursor.style.left = `calc(${CHART_MARGIN.l}px + (100% - ${CHART_MARGIN.l + CHART_MARGIN.r}px) * ${fraction})`;
    }
  };
}
