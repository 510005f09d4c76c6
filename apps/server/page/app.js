import { call, openLive, transcribe, useKey } from "./api.js";
import { startRecording } from "./recorder.js";
import { Transcript } from "./transcript.js";
import { clock, languageName, locale, say } from "./words.js";

const LANGUAGES = ["zh", "en", "yue", "ja", "ko", "ar", "de", "es", "fr", "hi", "id", "it", "pt", "ru", "th", "tr", "vi"];

/** @type {(id: string) => HTMLElement} */
const $ = (id) => document.getElementById(id);
const transcript = new Transcript($("transcript"), $("player"));
let upload = new AbortController();
let stopRecording = null;

const wishes = () => ({
  language: $("language").value,
  hotwords: $("hotwords").value,
  translate: $("translate").checked,
});

/** @param {?Error} error */
function showError(error) {
  $("error").hidden = !error;
  $("error").textContent = error?.message ?? "";
  if (error?.status === 401) $("key-form").hidden = false;
}

/** @type {(target: HTMLElement, attribute: string, content: Blob) => void} */
function pointAt(target, attribute, content) {
  URL.revokeObjectURL(target[attribute]);
  target[attribute] = URL.createObjectURL(content);
}

async function showDevice() {
  try {
    const [model] = (await (await call("v1/models")).json()).data;
    $("key-form").hidden = true;
    $("model").textContent = model.id.split(/[\\/]/).findLast(Boolean);
    $("hardware").textContent = model.device;
    $("translate-option").hidden = !model.can_translate;
    await call("health");
    $("device").className = "device ready";
  } catch (error) {
    $("device").className = "device failed";
    if (error.status === 401 && !$("key").value) $("key-form").hidden = false;
    else showError(error);
  }
}

/** @type {(title: string, status: string) => void} */
function begin(title, status) {
  upload.abort();
  upload = new AbortController();
  showError(null);
  $("player").pause();
  $("title").textContent = title;
  $("status").textContent = status;
  $("result").hidden = false;
  $("downloads").hidden = $("player").hidden = true;
}

/** @type {(result: object, name: string) => void} */
function offerDownloads(result, name) {
  for (const [format, text] of Object.entries({ txt: `${result.text}\n`, srt: result.srt, vtt: result.vtt })) {
    pointAt($(format), "href", new Blob([text], { type: format === "vtt" ? "text/vtt" : "application/octet-stream" }));
    $(format).download = `${name.replace(/\.[^.]*$/, "")}.${format}`;
  }
  $("copy").hidden = !navigator.clipboard;
  $("copy").onclick = () => navigator.clipboard.writeText(result.text);
  $("downloads").hidden = !result.text;
}

/** A recording's live text stays until its replacement comes. @type {(file: Blob, name: string, isRecording?: boolean) => Promise<void>} */
async function showFile(file, name, isRecording = false) {
  begin(name, say("working"));
  if (!isRecording) transcript.clear();
  pointAt($("player"), "src", file);
  $("player").hidden = false;
  const { signal } = upload;
  const start = performance.now();
  try {
    const result = await transcribe(file, wishes(), signal, (segment) => {
      if (segment.id === 0) transcript.clear();
      transcript.add(segment);
    });
    const taken = ((performance.now() - start) / 1000).toFixed(2);
    if (!result.text) transcript.clear();
    $("status").textContent = result.text ? say("done", clock(result.duration), taken) : say("noSpeech");
    offerDownloads(result, name);
  } catch (error) {
    if (signal.aborted) return;
    $("status").textContent = "";
    $("result").hidden = !isRecording && !$("transcript").hasChildNodes();
    showError(error);
  }
  showDevice();
}

/** @param {boolean} isOn */
function showRecording(isOn) {
  $("record").classList.toggle("on", isOn);
  $("record-label").textContent = say(isOn ? "stop" : "record");
  $("choose").disabled = isOn;
}

async function record() {
  let live = null;
  const recorder = await startRecording((samples) => {
    live.send(samples);
    const peak = samples.reduce((most, sample) => Math.max(most, sample), 0) / 32768;
    $("record").style.setProperty("--level", Math.sqrt(peak));
  });
  begin(say("recording"), say("listening"));
  transcript.clear();
  showRecording(true);
  live = openLive(recorder.rate, wishes(), {
    onPartial: (text) => transcript.showPartial(text),
    onFinal: (segment) => transcript.add(segment),
    // The recording goes on, so nothing is lost.
    onError: showError,
  });
  stopRecording = () => {
    stopRecording = null;
    live.close();
    showRecording(false);
    // As a file it gets its subtitles, and can be played.
    showFile(recorder.stop(), say("recording"), true);
  };
}

$("record").onclick = async () => {
  if (stopRecording) return stopRecording();
  $("record").disabled = true;
  await record().catch(showError);
  $("record").disabled = false;
};
$("choose").onclick = () => $("file").click();
$("file").onchange = ({ target }) => {
  if (target.files[0]) showFile(target.files[0], target.files[0].name);
  target.value = "";
};
$("key-form").onsubmit = (event) => {
  event.preventDefault();
  useKey($("key").value.trim());
  showError(null);
  showDevice();
};
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  const [file] = event.dataTransfer.files;
  if (file && !stopRecording) showFile(file, file.name);
};

document.documentElement.lang = locale;
for (const target of document.querySelectorAll("[data-say]")) target.textContent = say(target.dataset.say);
$("hotwords").placeholder = say("hotwordsHint");
$("language").append(new Option(say("detect"), ""), ...LANGUAGES.map((code) => new Option(languageName(code), code)));
showRecording(false);
showDevice();
