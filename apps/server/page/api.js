// The server's two protocols. Addresses are relative, so the page also works under a proxy's prefix.
import { say } from "./words.js";

let key = "";

/** @param {string} value */
export function useKey(value) {
  key = value;
}

/** Throws the server's own message, with its `status`. @type {(path: string, options?: RequestInit) => Promise<Response>} */
export async function call(path, options = {}) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch(path, { ...options, headers }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error(say("unreachable"));
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  const message = body?.error?.message ?? `${response.status} ${response.statusText}`;
  throw Object.assign(new Error(message), { status: response.status });
}

/**
 * @typedef {{language: string, hotwords: string, translate: boolean}} Wishes
 * @param {Blob} file
 * @param {Wishes} wishes
 * @param {AbortSignal} signal
 * @param {(segment: object) => void} onSegment
 * @returns {Promise<object>} the whole transcript, with its subtitles
 */
export async function transcribe(file, wishes, signal, onSegment) {
  const body = new FormData();
  const fields = {
    file,
    language: wishes.language,
    hotwords: wishes.hotwords,
    stream: "true",
    response_format: "verbose_json",
    "timestamp_granularities[]": "word",
    "include[]": "subtitles",
  };
  for (const [name, value] of Object.entries(fields)) body.append(name, value);
  const path = wishes.translate ? "v1/audio/translations" : "v1/audio/transcriptions";
  const response = await call(path, { method: "POST", body, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let pending = ""; ; ) {
    const { value, done } = await reader.read();
    if (done) throw new Error(say("cutOff"));
    const lines = value.split("\n");
    lines[0] = pending + lines[0];
    pending = lines.pop();
    for (const line of lines.filter((text) => text.startsWith("data: {"))) {
      const event = JSON.parse(line.slice("data: ".length));
      if (event.error) throw new Error(event.error.message);
      if (event.type === "transcript.text.done") return event;
      onSegment(event.segment);
    }
  }
}

/**
 * @param {number} rate
 * @param {Wishes} wishes
 * @param {{onPartial: Function, onFinal: Function, onError: Function}} listener
 * @returns {{send: (samples: Int16Array) => void, close: () => void}}
 */
export function openLive(rate, wishes, listener) {
  const address = new URL("v1/realtime", location.href);
  address.protocol = address.protocol.replace("http", "ws");
  // A subprotocol cannot hold every character that a key can.
  const escaped = [...key].map((c) => (/[\w.~-]/.test(c) ? c : `%${c.charCodeAt(0).toString(16).padStart(2, "0")}`));
  const socket = new WebSocket(address, ["realtime", `openai-insecure-api-key.${escaped.join("")}`]);
  const transcription = { language: wishes.language, hotwords: wishes.hotwords };
  const input = { format: { type: "audio/pcm", rate }, transcription };
  const waiting = [{ type: "session.update", session: { type: "transcription", audio: { input } } }];
  const flush = () => {
    if (socket.readyState !== WebSocket.OPEN) return;
    for (const event of waiting.splice(0)) socket.send(JSON.stringify(event));
  };
  socket.onopen = flush;
  socket.onclose = () => listener.onError(new Error(say("cutOff")));
  socket.onmessage = ({ data }) => {
    const event = JSON.parse(data);
    if (event.type === "error") listener.onError(new Error(event.error.message));
    if (event.type.endsWith("transcription.delta")) listener.onPartial(event.partial);
    if (event.type.endsWith("transcription.completed")) listener.onFinal({ ...event, text: event.transcript });
  };
  return {
    send(samples) {
      const audio = btoa(String.fromCharCode(...new Uint8Array(samples.buffer)));
      waiting.push({ type: "input_audio_buffer.append", audio });
      flush();
    },
    close() {
      socket.onclose = socket.onmessage = null;
      socket.close();
    },
  };
}
