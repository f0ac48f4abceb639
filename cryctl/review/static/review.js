// The labelling page. Labels and file names are users' text, so they are set only as textContent.

const PREFETCH_COUNT = 5;
const FADE_SECONDS = 0.005;
const MAX_SECONDS_PER_LABEL = 30; // A longer interval is a break, and does not predict the pace.
const COLOUR_STOPS = [
  [0, 0, 4], [28, 16, 68], [79, 18, 123], [129, 37, 129], [181, 54, 122],
  [229, 80, 100], [251, 135, 97], [254, 194, 135], [252, 253, 191],
]; // The "magma" colour map.

const getElement = (id) => document.getElementById(id);
const audioContext = new AudioContext();
const palette = createPalette();
const excerptCache = new Map();
const labelIntervals = [];

let review;
let undoStack;
let currentWindow = null;
let currentExcerpt = null;
let playback = null;
let shownAt = 0;
let isBusy = true;

async function sendRequest(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server has stopped. Run 'cryctl review' on the file again to resume.");
  });
  if (!response.ok) {
    const body = await response.json().catch(() => ({}));
    throw new Error(body.error ?? `The server answered with status ${response.status}.`);
  }
  return response;
}

function createPalette() {
  return Array.from({ length: 256 }, (_, level) => {
    const position = (level / 256) * (COLOUR_STOPS.length - 1);
    const [low, high] = COLOUR_STOPS.slice(Math.floor(position));
    return [...low.map((value, i) => value + (high[i] - value) * (position % 1)), 255];
  });
}

function createElement(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function formatOffset(seconds) {
  const pad = (value) => String(Math.floor(value)).padStart(2, "0");
  return `${Math.floor(seconds / 3600)}:${pad((seconds / 60) % 60)}:${pad(seconds % 60)}`;
}

function showError(message) {
  Object.assign(getElement("error"), { textContent: message, hidden: !message });
}

async function fetchExcerpt(order) {
  const [wav, levels] = await Promise.all(
    ["audio", "spectrogram"].map(async (part) =>
      (await sendRequest(`windows/${order}/${part}`)).arrayBuffer(),
    ),
  );
  const image = new ImageData(levels.byteLength / review.spectrogramBins, review.spectrogramBins);
  const pixels = new Uint32Array(image.data.buffer);
  const colours = new Uint32Array(new Uint8ClampedArray(palette.flat()).buffer);
  new Uint8Array(levels).forEach((level, index) => (pixels[index] = colours[level]));
  return { image, audio: await audioContext.decodeAudioData(wav) };
}

// Requests go one after another, so that the server reads the windows in the order of need.
function prefetchExcerpts(windows) {
  const orders = windows.map(({ order }) => order);
  for (const order of excerptCache.keys()) {
    if (!orders.includes(order)) excerptCache.delete(order);
  }
  let previous = Promise.resolve();
  for (const order of orders) {
    if (!excerptCache.has(order)) excerptCache.set(order, previous.then(() => fetchExcerpt(order)));
    previous = excerptCache.get(order).catch(() => excerptCache.delete(order));
  }
}

function getExcerptSeconds() {
  return review.windowSeconds + 2 * review.contextSeconds;
}

function stopPlayback() {
  playback?.source.stop();
  playback = null;
}

function playRange(offset, seconds) {
  stopPlayback();
  if (!currentExcerpt) return;
  const startTime = audioContext.currentTime;
  const source = new AudioBufferSourceNode(audioContext, { buffer: currentExcerpt.audio });
  const fade = new GainNode(audioContext, { gain: 0 });
  fade.gain.setValueAtTime(0, startTime).linearRampToValueAtTime(1, startTime + FADE_SECONDS);
  fade.gain.setValueAtTime(1, startTime + seconds - FADE_SECONDS);
  fade.gain.linearRampToValueAtTime(0, startTime + seconds);
  source.connect(fade).connect(audioContext.destination);
  source.start(startTime, offset, seconds);
  playback = { source, startTime, offset, seconds };
  // Browsers keep the context suspended until the user has interacted with the page.
  getElement("autoplay-hint").hidden = audioContext.state === "running";
  audioContext.resume().then(() => (getElement("autoplay-hint").hidden = true));
  requestAnimationFrame(() => updatePlayhead(source));
}

function playWindow() {
  playRange(review.contextSeconds, review.windowSeconds);
}

function playContext() {
  playRange(0, getExcerptSeconds());
}

function updatePlayhead(source) {
  if (playback && playback.source !== source) return;
  const playhead = getElement("playhead");
  const elapsed = playback ? audioContext.currentTime - playback.startTime : 0;
  playhead.hidden = !playback || elapsed >= playback.seconds;
  if (playhead.hidden) return;
  playhead.style.left = `${(100 * (playback.offset + elapsed)) / getExcerptSeconds()}%`;
  requestAnimationFrame(() => updatePlayhead(source));
}

function updateProgress(remainingCount) {
  const totalCount = review.windows.length;
  const labelledCount = totalCount - remainingCount;
  Object.assign(getElement("progress"), { max: totalCount, value: labelledCount });
  getElement("progress-text").textContent = `${labelledCount} of ${totalCount} labelled`;
  const recent = labelIntervals.slice(-30);
  const secondsPerLabel = recent.reduce((sum, value) => sum + value, 0) / recent.length;
  const minutes = Math.ceil((remainingCount * secondsPerLabel) / 60);
  getElement("remaining-time").textContent =
    recent.length >= 5 && remainingCount ? `· about ${minutes} min left` : "";
  getElement("undo").disabled = !undoStack.length;
  getElement("undo-text").textContent = undoStack.length ? `Undo “${undoStack.at(-1).label}”` : "Undo";
}

function showSummary(title) {
  const counts = Map.groupBy(undoStack, ({ label }) => label);
  getElement("summary-title").textContent = title;
  getElement("label-counts").textContent = [...counts]
    .sort((a, b) => b[1].length - a[1].length)
    .map(([label, windows]) => `${label} ${windows.length}`)
    .join(" · ");
}

function setLabellingVisible(isVisible) {
  getElement("summary").hidden = isVisible;
  for (const id of ["labelling", "replay", "play-context"]) getElement(id).hidden = !isVisible;
}

async function showNextWindow() {
  const remaining = review.windows.filter(({ label }) => label === null);
  // After an undo, the window to show is the one that was cleared.
  currentWindow = currentWindow?.label === null ? currentWindow : (remaining[0] ?? null);
  currentExcerpt = null;
  stopPlayback();
  setLabellingVisible(currentWindow !== null);
  if (currentWindow) {
    prefetchExcerpts([currentWindow, ...remaining.slice(0, PREFETCH_COUNT), ...undoStack.slice(-1)]);
    await showExcerpt();
  } else {
    showSummary("All windows are labelled");
  }
  updateProgress(remaining.length);
}

async function showExcerpt() {
  const canvas = getElement("spectrogram");
  canvas.getContext("2d").clearRect(0, 0, canvas.width, canvas.height);
  getElement("file-name").textContent = currentWindow.file;
  getElement("window-time").textContent = formatOffset(currentWindow.start);
  try {
    currentExcerpt = await excerptCache.get(currentWindow.order);
    Object.assign(canvas, { width: currentExcerpt.image.width, height: review.spectrogramBins });
    canvas.getContext("2d").putImageData(currentExcerpt.image, 0, 0);
    playWindow();
  } catch (error) {
    showError(`${error.message} Reload to try again, or label this window '${review.unsureLabel}'.`);
  }
  for (const button of getElement("labels").children) {
    button.disabled = !currentExcerpt && button.value !== review.unsureLabel;
  }
  shownAt = performance.now();
}

// Input during an action is dropped, so that a key never labels a window that was not yet shown.
async function runExclusively(action) {
  if (isBusy) return;
  isBusy = true;
  try {
    showError("");
    await action();
  } catch (error) {
    showError(`Not saved. ${error.message}`);
  } finally {
    isBusy = false;
  }
}

async function saveLabel(sampledWindow, label) {
  await sendRequest(`windows/${sampledWindow.order}/label`, {
    method: "PUT",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ label }),
  });
  sampledWindow.label = label;
}

async function labelCurrentWindow(label) {
  if (!currentWindow) return;
  await saveLabel(currentWindow, label);
  undoStack.push(currentWindow);
  labelIntervals.push(Math.min((performance.now() - shownAt) / 1000, MAX_SECONDS_PER_LABEL));
  await showNextWindow();
}

async function undoLabel() {
  await saveLabel(undoStack.at(-1), null);
  currentWindow = undoStack.pop();
  await showNextWindow();
}

async function finishReview() {
  await sendRequest("finish", { method: "POST" });
  stopPlayback();
  currentWindow = currentExcerpt = null;
  setLabellingVisible(false);
  getElement("controls").hidden = true;
  getElement("undo").disabled = true;
  showSummary("Finished. You can close this page.");
}

function createAxes() {
  const { contextSeconds, maxFrequencyHz } = review;
  const excerptSeconds = getExcerptSeconds();
  getElement("plot").style.setProperty("--context-width", `${(100 * contextSeconds) / excerptSeconds}%`);
  for (let second = 1; second < excerptSeconds; second++) {
    const tick = createElement("span", `${second - contextSeconds} s`.replace("-", "−"));
    tick.style.left = `${(100 * second) / excerptSeconds}%`;
    getElement("time-axis").append(tick);
  }
  for (let hertz = 1000; hertz < maxFrequencyHz; hertz += 2000) {
    const tick = createElement("span", `${hertz / 1000} kHz`);
    tick.style.bottom = `${(100 * hertz) / maxFrequencyHz}%`;
    getElement("frequency-axis").append(tick);
  }
}

function createControls() {
  const buttonsByKey = new Map([
    [" ", getElement("replay")],
    ["arrowright", getElement("play-context")],
    ["arrowleft", getElement("undo")],
    ["backspace", getElement("undo")],
  ]);
  for (const { name, key } of review.labels) {
    const button = Object.assign(document.createElement("button"), { value: name });
    button.append(createElement("bdi", name), createElement("kbd", key));
    button.classList.toggle("unsure", name === review.unsureLabel);
    button.onclick = () => runExclusively(() => labelCurrentWindow(name));
    getElement("labels").append(button);
    buttonsByKey.set(key, button);
  }
  getElement("replay").onclick = getElement("plot").onclick = playWindow;
  getElement("play-context").onclick = playContext;
  getElement("undo").onclick = () => runExclusively(undoLabel);
  getElement("finish").onclick = () => runExclusively(finishReview);
  document.addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
    const button = hasModifier ? key === "z" && getElement("undo") : buttonsByKey.get(key);
    if (!button) return;
    event.preventDefault();
    if (!event.repeat) button.click();
  });
  // Otherwise Space or Enter would press the last clicked label again.
  document.addEventListener("mouseup", () => document.activeElement.blur());
  getElement("controls").hidden = false;
}

try {
  review = await (await sendRequest("review")).json();
  undoStack = review.windows.filter(({ label }) => label !== null);
  getElement("review-name").textContent = review.name;
  getElement("estimate-command").textContent = review.estimateCommand;
  createAxes();
  createControls();
  await showNextWindow();
  isBusy = false;
} catch (error) {
  showError(error.message);
}
