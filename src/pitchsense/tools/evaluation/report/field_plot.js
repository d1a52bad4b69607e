// The top view of the field: one robot's estimates, with their 95% ellipses, and the ground truth.
const CATEGORY_COLORS = { self: "#4cc9ff", teammate: "#4cc9ff", ball: "#ffc233", opponent: "#ff6b6b" };
const MARKING_COLOR = "#dfeee3";
const PLOT_CONFIG = { displayModeBar: false, responsive: true };
const ELLIPSE_RADIUS_SD = Math.sqrt(5.991); // 5.991 is the 95% quantile of chi-squared with 2 degrees of freedom.
const ELLIPSE_SEGMENT_COUNT = 32;
const HEADING_LINE_M = 0.35;
const FIELD_MARGIN_M = 0.6;
const EMPTY_POINT = { x: null, y: null }; // Plotly draws nothing here, and interrupts a line.

// The report stores rows as arrays, in the field order of the Python named tuples.
const parsePoint = ([x, y]) => ({ x, y });
const parseEstimate = ([x, y, varX, covXY, varY, heading]) => ({ x, y, varX, covXY, varY, heading });
const parseTrueObject = ([id, x, y]) => ({ id, x, y });

function makeMarkerTrace(points, name = "", marker = {}) {
  const plotted = points.length ? points : [EMPTY_POINT]; // Plotly omits a trace with no points from the legend.
  return { x: plotted.map(({ x }) => x), y: plotted.map(({ y }) => y), mode: "markers", name, marker, showlegend: !!name };
}

// Returns one trace of disconnected polylines, each an array of points.
function makePolylineTrace(polylines, color, width) {
  const points = polylines.flatMap((polyline) => [...polyline, EMPTY_POINT]);
  return { ...makeMarkerTrace(points), mode: "lines", line: { color, width }, hoverinfo: "skip", showlegend: false };
}

// Returns the points mean + ELLIPSE_RADIUS_SD L (cos, sin), where L is the covariance's Cholesky factor.
function computeEllipse({ x, y, varX, covXY, varY }) {
  const l11 = Math.sqrt(varX), l21 = covXY / l11, l22 = Math.sqrt(Math.max(varY - l21 * l21, 0));
  return Array.from({ length: ELLIPSE_SEGMENT_COUNT + 1 }, (_, index) => {
    const angle = (2 * Math.PI * index) / ELLIPSE_SEGMENT_COUNT, cos = Math.cos(angle), sin = Math.sin(angle);
    return { x: x + ELLIPSE_RADIUS_SD * l11 * cos, y: y + ELLIPSE_RADIUS_SD * (l21 * cos + l22 * sin) };
  });
}

function computeHeadingLine({ x, y, heading }) {
  return [{ x, y }, { x: x + HEADING_LINE_M * Math.cos(heading), y: y + HEADING_LINE_M * Math.sin(heading) }];
}

function makeTruthTraces(truth) {
  return ["teammate", "opponent", "ball"].map((category) => {
    const size = category === "ball" ? 15 : 24;
    const marker = { symbol: "circle-open", size, color: CATEGORY_COLORS[category], line: { width: 2 } };
    return makeMarkerTrace((truth?.[category] ?? []).map(parseTrueObject), `true ${category}`, marker);
  });
}

// Shows every robot's pose, but only the selected robot's ball and opponents.
function makeEstimateTraces(estimatesByRobot, timeIndex, selectedRobot) {
  const getEstimates = (robot, category) =>
    (estimatesByRobot[robot]?.[timeIndex]?.[category] ?? []).map((row) => ({ ...parseEstimate(row), robot }));
  const poses = Object.keys(estimatesByRobot).flatMap((robot) => getEstimates(robot, "self"));
  const traces = ["self", "opponent", "ball"].flatMap((category) => {
    const isPose = category === "self", color = CATEGORY_COLORS[category];
    const estimates = isPose ? poses : getEstimates(selectedRobot, category);
    const size = estimates.map(({ robot }) => (isPose && robot === selectedRobot ? 15 : 9));
    return [
      makePolylineTrace(estimates.map(computeEllipse), color, 1),
      makeMarkerTrace(estimates, `estimated ${isPose ? "pose" : category}`, { color, size }),
    ];
  });
  const labels = { mode: "text", text: poses.map(({ robot }) => robot), textposition: "top right" };
  return [
    ...traces,
    { ...makeMarkerTrace(poses), ...labels, textfont: { color: "#fff", size: 15 } },
    makePolylineTrace(poses.map(computeHeadingLine), CATEGORY_COLORS.self, 2),
  ];
}

function drawField(data, timeIndex, selectedRobot) {
  const traces = [
    makePolylineTrace(data.fieldLines.map((line) => line.map(parsePoint)), MARKING_COLOR, 2),
    makeMarkerTrace(data.landmarks.map(parsePoint), "", { color: MARKING_COLOR, symbol: "square" }),
    ...(data.truth ? makeTruthTraces(data.truth[timeIndex]) : []),
    ...makeEstimateTraces(data.estimates, timeIndex, selectedRobot),
  ];
  const makeAxis = (halfSize) => ({
    range: [-halfSize - FIELD_MARGIN_M, halfSize + FIELD_MARGIN_M],
    showgrid: false, zeroline: false, constrain: "domain", ticksuffix: " m",
  });
  const [halfLength, halfWidth] = data.halfSize;
  const layout = {
    xaxis: makeAxis(halfLength),
    yaxis: { ...makeAxis(halfWidth), scaleanchor: "x" },
    plot_bgcolor: "#1f5c39",
    margin: { l: 45, r: 5, t: 5, b: 25 },
    legend: { orientation: "h" },
    uirevision: "constant", // Preserves the user's zoom across redraws.
  };
  Plotly.react("field", traces, layout, PLOT_CONFIG);
}
