// The list of segments. What was said is only ever set as text.
import { clock, languageName, locale, say } from "./words.js";

// So that each is set in its own forms of the Han characters.
const WRITTEN_AS = { zh: "zh-Hans", yue: "zh-HK" };

/** @type {(tag: string, className: string, ...children: (Node|string)[]) => HTMLElement} */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export class Transcript {
  #words = [];
  #current = null;
  #partial = element("li", "partial", element("span", "time"), element("p", "text"));

  /** @param {HTMLElement} list @param {HTMLAudioElement} player */
  constructor(list, player) {
    this.list = list;
    list.onclick = ({ target }) => {
      if (!target.dataset.start || player.hidden) return;
      player.currentTime = Number(target.dataset.start);
      player.play().catch(() => {}); // the player shows why itself
    };
    const follow = () => {
      this.#highlight(player.currentTime);
      if (!player.paused) requestAnimationFrame(follow);
    };
    player.onplay = player.onseeked = follow;
  }

  clear() {
    this.list.replaceChildren();
    this.#words = [];
  }

  /** @param {string} text */
  showPartial(text) {
    // It follows the speaker, unless the reader has scrolled back.
    const follows = this.list.getBoundingClientRect().bottom < innerHeight + 100;
    this.#partial.lastChild.textContent = text;
    this.list.append(this.#partial);
    if (follows) this.#partial.scrollIntoView({ block: "nearest" });
  }

  /** @param {{start: number, text: string, language: ?string, emotion: ?string, event: ?string, words: object[]}} segment */
  add(segment) {
    this.#partial.remove();
    if (!segment.text) return;
    const time = element("button", "time", clock(segment.start));
    time.dataset.start = segment.start;
    const text = element("p", "text", segment.words.length > 0 ? "" : segment.text);
    text.lang = WRITTEN_AS[segment.language] ?? segment.language ?? "";
    text.dir = "auto";
    for (const word of segment.words) {
      const span = element("span", "word", word.word);
      span.dataset.start = word.start;
      text.append(word.space_before && text.children.length > 0 ? " " : "", span);
      this.#words.push({ start: word.start, end: word.end, span });
    }
    const tags = element("div", "tags");
    tags.lang = locale;
    if (segment.language) tags.append(element("span", "plain", languageName(segment.language)));
    for (const tag of [segment.emotion, segment.event]) {
      if (tag && tag !== "speech") tags.append(element("span", tag === "neutral" ? "plain" : "", say(tag)));
    }
    this.list.append(element("li", "", time, text, tags));
  }

  /** @param {number} seconds */
  #highlight(seconds) {
    const word = this.#words.findLast(({ start }) => start <= seconds + 0.001);
    this.#current?.classList.remove("now");
    this.#current = word && seconds < word.end + 0.5 ? word.span : null;
    this.#current?.classList.add("now");
  }
}
