// The page's entry point: controls, tables, camera snapshots and the list of worst events.
const MAX_SNAPSHOT_OFFSET_S = 3; // A snapshot further than this from the displayed time is hidden.
const PLAYBACK_INTERVAL_MS = 200;

const getElement = (id) => document.getElementById(id);
const data = JSON.parse(getElement("data").textContent);
const slider = getElement("slider"), robotSelect = getElement("robot");
const [firstTime] = data.times, lastTimeIndex = data.times.length - 1;
const formatTime = (time) => `${(time - firstTime || 0).toFixed(1)} s`;
const parseSnapshot = ([time, robot, jpeg]) => ({ time, robot, jpeg });

function fillTable(table, rows) {
  table.parentElement.hidden = !rows;
  const columns = [...new Set(Object.values(rows ?? {}).flatMap(Object.keys))];
  const headerRow = appendElement(table, "tr");
  for (const name of ["", ...columns]) appendElement(headerRow, "th", name);
  for (const [name, row] of Object.entries(rows ?? {})) {
    const tableRow = appendElement(table, "tr");
    appendElement(tableRow, "th", name);
    for (const column of columns) appendElement(tableRow, "td", row[column] ?? "");
  }
}

const snapshotsByRobot = Object.groupBy(data.snapshots.map(parseSnapshot), ({ robot }) => robot);
const cameraViews = Object.values(snapshotsByRobot).map((snapshots) => {
  const figure = appendElement(getElement("cameras"), "figure");
  return { snapshots, figure, image: appendElement(figure, "img"), caption: appendElement(figure, "figcaption") };
});

function showTimeIndex(timeIndex) {
  const currentTime = data.times[timeIndex];
  const getOffset = ({ time }) => Math.abs(time - currentTime);
  slider.value = timeIndex;
  getElement("clock").textContent = formatTime(currentTime);
  drawField(data, timeIndex, robotSelect.value);
  moveCursors(currentTime);
  for (const { snapshots, figure, image, caption } of cameraViews) {
    const nearest = snapshots.reduce((best, snapshot) => (getOffset(snapshot) < getOffset(best) ? snapshot : best));
    figure.hidden = getOffset(nearest) > MAX_SNAPSHOT_OFFSET_S;
    image.src = `data:image/jpeg;base64,${nearest.jpeg}`;
    image.alt = caption.textContent = `Robot ${nearest.robot}'s camera at ${formatTime(nearest.time)}`;
  }
}

function seekToTime(targetTime, robot) {
  if (robot in data.estimates) robotSelect.value = robot;
  const timeIndex = data.times.findIndex((time) => time >= targetTime - 1e-3); // Series times are rounded to 1 ms.
  showTimeIndex(timeIndex < 0 ? lastTimeIndex : timeIndex);
}

let playbackTimer = null;
getElement("play").onclick = () => {
  const showNextTime = () => showTimeIndex((slider.valueAsNumber + 1) % data.times.length);
  playbackTimer = playbackTimer ? clearInterval(playbackTimer) : setInterval(showNextTime, PLAYBACK_INTERVAL_MS);
  getElement("play").textContent = playbackTimer ? "Pause" : "Play";
};
slider.oninput = robotSelect.onchange = () => showTimeIndex(slider.valueAsNumber);

document.title = getElement("title").textContent = `pitchsense: ${data.title}`;
slider.max = lastTimeIndex;
for (const robot of Object.keys(data.estimates)) appendElement(robotSelect, "option", robot);
for (const { time, robot, text } of data.worstEvents.map(parseEvent)) {
  const button = appendElement(getElement("worst"), "button", `${formatTime(time)}, ${formatRobot(robot)}\n${text}`);
  button.onclick = () => seekToTime(time, robot);
}
getElement("cameras").hidden = !cameraViews.length;
for (const name of ["scores", "costs", "timings"]) fillTable(getElement(name), data[name]);
const moveCursors = drawCharts(data, getElement("charts"), seekToTime);
showTimeIndex(Math.min(Number(location.hash.slice(1)) || 0, lastTimeIndex));
