// The microphone.
import { say } from "./words.js";

/** @type {(blocks: Int16Array[], rate: number) => Blob} */
function waveFile(blocks, rate) {
  const size = blocks.reduce((sum, block) => sum + block.byteLength, 0);
  const words = (...values) => new Uint32Array(values);
  const format = [words(16), new Uint16Array([1, 1]), words(rate, 2 * rate), new Uint16Array([2, 16])];
  return new Blob(["RIFF", words(36 + size), "WAVEfmt ", ...format, "data", words(size), ...blocks], {
    type: "audio/wav",
  });
}

/**
 * @param {(samples: Int16Array) => void} onBlock
 * @returns {Promise<{rate: number, stop: () => Blob}>}
 */
export async function startRecording(onBlock) {
  if (!navigator.mediaDevices) throw new Error(say("insecure"));
  // The models do best on the sound as it was.
  const audio = { echoCancellation: false, noiseSuppression: false };
  const stream = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    throw new Error(say("noMicrophone", error.message));
  });
  const context = new AudioContext(); // at its own rate, since Firefox takes a microphone at no other
  await context.audioWorklet.addModule("capture.js");
  const capture = new AudioWorkletNode(context, "capture", {
    numberOfOutputs: 0,
    channelCount: 1,
    channelCountMode: "explicit",
  });
  const blocks = [];
  capture.port.onmessage = ({ data }) => {
    blocks.push(data);
    onBlock(data);
  };
  context.createMediaStreamSource(stream).connect(capture);
  return {
    rate: context.sampleRate,
    stop() {
      capture.port.onmessage = null;
      for (const track of stream.getTracks()) track.stop();
      context.close();
      return waveFile(blocks, context.sampleRate);
    },
  };
}
