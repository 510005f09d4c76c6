// What the page says, in English and Chinese.
const WORDS = {
  record: ["Record", "录音"],
  stop: ["Stop", "停止"],
  drop: ["Drop a file here, or choose one", "拖入文件，或点击选择"],
  formats: ["Audio or video: MP3, WAV, M4A, MP4, WebM and more", "音频或视频：MP3、WAV、M4A、MP4、WebM 等"],
  language: ["Language", "语言"],
  detect: ["Detect", "自动识别"],
  hotwords: ["Hotwords", "热词"],
  hotwordsHint: ["Names and terms, with commas", "人名、术语，用逗号分隔"],
  translate: ["Translate files into English", "把文件译成英语"],
  copy: ["Copy", "复制"],
  keyNeeded: ["This server needs its API key", "此服务器需要 API 密钥"],
  useKey: ["Use key", "使用密钥"],
  privacy: ["Your audio goes only to this server, which keeps none of it.", "音频只发送到此服务器，不会被保存。"],
  recording: ["Recording", "录音"],
  listening: ["Listening…", "正在聆听…"],
  working: ["Transcribing…", "正在转写…"],
  done: ["$1 of audio in $2 s", "$1 的音频，用时 $2 秒"],
  noSpeech: ["No speech was found.", "没有检测到语音。"],
  unreachable: ["The server cannot be reached. Check that it is running.", "无法连接服务器，请确认它正在运行。"],
  cutOff: ["The connection ended before the transcript did. Try again.", "转写完成前连接已断开，请重试。"],
  insecure: ["Browsers allow recording only on localhost or over HTTPS.", "浏览器只允许在 localhost 或 HTTPS 下录音。"],
  noMicrophone: ["The microphone cannot be used: $1", "无法使用麦克风：$1"],
  neutral: ["neutral", "平静"],
  happy: ["happy", "开心"],
  sad: ["sad", "难过"],
  angry: ["angry", "生气"],
  fearful: ["fearful", "害怕"],
  disgusted: ["disgusted", "厌恶"],
  surprised: ["surprised", "惊讶"],
  bgm: ["music", "音乐"],
  laughter: ["laughter", "笑声"],
  applause: ["applause", "掌声"],
};

export const locale = navigator.language.startsWith("zh") ? "zh-Hans" : "en";
const languageNames = new Intl.DisplayNames(locale, { type: "language" });

/** @type {(key: string, ...values: string[]) => string} */
export const say = (key, ...values) =>
  WORDS[key]?.[locale === "en" ? 0 : 1].replace(/\$(\d)/g, (_, number) => values[number - 1]) ?? key;

/** @type {(code: string) => string} */
export const languageName = (code) => languageNames.of(code);

/** "0:07", "1:02:03" @type {(seconds: number) => string} */
export const clock = (seconds) =>
  new Date(seconds * 1000).toISOString().slice(11, 19).replace(/^0(0:0?)?/, "");
