"""The page in headless Chromium, whose microphone plays a clip. HARKEN_TEST_SCREENSHOTS may name a folder."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from servers import SENTENCES, SHORT, clip, converted

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    microphone = tmp_path_factory.mktemp("page") / "microphone.wav"
    microphone.write_bytes(
        converted(clip("en-pauses"), "-ar", "48000", "-af", "adelay=1000,apad=pad_dur=2", "-f", "wav")
    )
    options = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={microphone}%noloop",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path="/usr/bin/chromium", args=options)


@contextmanager
def visit(browser, server, **settings):
    """Fails if the page throws, breaks its own policy or asks anyone else for anything."""
    with browser.new_context(**{"viewport": {"width": 1000, "height": 720}} | settings) as context:
        page, faults, addresses = context.new_page(), [], []
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: addresses.append(request.url.removeprefix("blob:")))
        page.goto(server.url)
        yield page
        assert not faults
        assert all(address.startswith(server.url) for address in addresses)


def photograph(page, name):
    if folder := os.environ.get("HARKEN_TEST_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)


def test_a_file_can_be_read_played_and_downloaded(browser, sensevoice):
    with visit(browser, sensevoice) as page:
        expect(page.locator("#hardware")).to_contain_text("CPU")
        photograph(page, "empty")
        page.set_input_files("#file", clip("en-pauses"))
        expect(page.locator(".text")).to_have_text(SENTENCES)
        expect(page.locator(".tags").first).to_have_text("Englishneutral")
        word = page.get_by_text("station", exact=True)
        word.click()
        start, paused = page.evaluate("player => [player.currentTime, player.paused]", page.query_selector("#player"))
        assert not paused and 0 <= start - float(word.get_attribute("data-start")) < 2
        page.eval_on_selector("#player", "(player, t) => { player.pause(); player.currentTime = t; }", start + 0.05)
        expect(page.locator(".now")).to_have_count(1)
        photograph(page, "file")
        for form in ("srt", "vtt"):
            with page.expect_download() as download:
                page.click(f"#{form}")
            assert download.value.suggested_filename == f"en-pauses.{form}"
            expected = sensevoice.post(file=clip("en-pauses").read_bytes(), response_format=form)[2]
            assert download.value.path().read_text() == expected


def test_a_dropped_file_in_chinese_on_a_dark_phone(browser, sensevoice):
    settings = {"locale": "zh-CN", "color_scheme": "dark", "viewport": {"width": 390, "height": 760}}
    name = "<img src=x>会议.flac"
    with visit(browser, sensevoice, **settings) as page:
        drop = """([bytes, name]) => {
          const dataTransfer = new DataTransfer();
          dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
          document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
        }"""
        page.evaluate(drop, [list(clip("zh-long").read_bytes()), name])
        expect(page.locator("#transcript")).to_contain_text("欢迎大家使用语音识别系统。")
        expect(page.locator("#status")).to_contain_text("用时")
        expect(page.locator("#title")).to_have_text(name)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        photograph(page, "chinese")


def test_recording_behind_a_key(browser, start):
    server = start("--api-key", "se/cret=")
    with visit(browser, server) as page:
        page.fill("#key", "se/cret=")
        photograph(page, "key")
        page.press("#key", "Enter")
        expect(page.locator("#key-form")).to_be_hidden()
        page.click("#record")
        expect(page.locator(".partial")).to_contain_text("train")
        photograph(page, "recording")
        expect(page.locator("li:not(.partial) .text").last).to_contain_text("umbrella")
        page.click("#record")
        expect(page.locator("#srt")).to_be_visible()
        expect(page.locator("#transcript")).to_contain_text("station")
        expect(page.locator("#error")).to_be_hidden()


def test_a_bad_file_is_explained_and_the_next_works(browser, sensevoice):
    with visit(browser, sensevoice) as page:
        page.set_input_files("#file", __file__)
        expect(page.locator("#error")).to_contain_text("not audio or video")
        photograph(page, "error")
        page.set_input_files("#file", clip("en-short"))
        expect(page.locator(".text")).to_have_text([SHORT])
        expect(page.locator("#error")).to_be_hidden()
