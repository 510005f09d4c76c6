// The command line: which words mean what.
#include <algorithm>
#include <sstream>

#include <CLI/CLI.hpp>

#include "harken/commands.h"
#include "harken/system.h"

namespace harken::app {
namespace {

constexpr int kUsageError = 2;

constexpr const char* kExamples = R"(Examples:
  harken talk.mp3                          pick a model and a device, and print the text
  harken film.mkv -o film.srt              subtitles
  harken lectures -o notes --format txt,vtt --skip-existing
  harken call.wav --split-channels --hotwords "Harken,Dr Okafor"
  harken -m whisper-small --language de --translate interview.m4a
  arecord -d 10 -f cd | harken -           read standard input
  harken listen                            dictate
  harken serve                             OpenAI's API and a page, at http://127.0.0.1:8000
  harken doctor                            show which device would run, and why)";

constexpr const char* kHowToConvert =
    R"(harken: error: `convert` reads PyTorch's files, so it is part of Harken's Python package.
Install the release's wheel with its "convert" extra, which does not need PyTorch, and run it there:
  pip install "./harken-VERSION-py3-none-PLATFORM.whl[convert]"
  python -m harken convert CHECKPOINT_FOLDER -o model.gguf --type q8
)";

void add_device_options(CLI::App& command, ModelArguments& arguments) {
  command
      .add_option("--backend", arguments.backend,
                  "auto takes the GPU if it works; cuda never falls back")
      ->check(CLI::IsMember({"auto", "cpu", "cuda"}))
      ->option_text("auto|cpu|cuda");
  command
      .add_option("--device", arguments.device,
                  "The GPU's CUDA number; default: the first that works")
      ->check(CLI::Range(0, 1023))
      ->option_text("N");
  command
      .add_option("--kernels", arguments.kernels,
                  "The GPU's kernel set; default: the first that works")
      ->option_text("cuda12|cuda13|FILE");
  command.add_option("--threads", arguments.threads, "CPU threads; default: one for each core")
      ->check(CLI::Range(1, 1024))
      ->option_text("N");
  command
      .add_option("--precision", arguments.precision,
                  "fast (the default) uses 8-bit products; exact is f32")
      ->check(CLI::IsMember({"fast", "exact"}))
      ->option_text("fast|exact");
}

CLI::Option* add_vad_option(CLI::App& command, ModelArguments& arguments) {
  return command
      .add_option(
          "--vad", arguments.vad,
          "The VAD's file, or none; default: fsmn-vad.gguf beside the model, else downloaded")
      ->type_name("FILE");
}

void add_model_options(CLI::App& command, ModelArguments& arguments, bool& quiet) {
  command
      .add_option("-m,--model", arguments.model,
                  "auto, a name from `harken models`, OWNER/NAME on Hugging Face, a GGUF file "
                  "or a Whisper folder")
      ->type_name("MODEL");
  add_device_options(command, arguments);
  command.add_flag("--no-timestamps", arguments.no_timestamps,
                   "For a Whisper that was fine-tuned without timestamps");
  command.add_flag("-q,--quiet", quiet, "Show only results, warnings and errors");
}

void add_request_options(CLI::App& command, RequestArguments& arguments) {
  command.add_option("--language", arguments.language, "A code such as en or zh; default: auto")
      ->type_name("CODE");
  command.add_option("--script", arguments.script, "How Chinese is written; default: simplified")
      ->check(CLI::IsMember({"simplified", "traditional"}))
      ->option_text("simplified|traditional");
  command
      .add_option("--hotwords", arguments.hotwords,
                  "Names and terms to listen for; WORD:2 doubles one's weight")
      ->type_name("WORD,WORD");
  command.add_option("--hotwords-file", arguments.hotwords_file, "The same, from a UTF-8 file")
      ->type_name("FILE");
  command.add_flag("--no-itn", arguments.no_itn,
                   "No punctuation, capitals or digits (not for Whisper)");
  command
      .add_option("--prompt", arguments.prompt,
                  "Text whose style and spellings to follow (Whisper only)")
      ->type_name("TEXT");
  command.add_flag("--translate", arguments.translate, "Write English (Whisper only)");
  command
      .add_option("--beam", arguments.beams,
                  "Search with N beams (Whisper only); default: 1, or 5 with hotwords")
      ->check(CLI::Range(1, 1024))
      ->option_text("N");
}

// For the commands that find the speech in their sound, and transcribe it.
void add_hearing_options(CLI::App& command, ModelArguments& model, RequestArguments& request,
                         bool& quiet) {
  add_model_options(command, model, quiet);
  add_vad_option(command, model);
  add_request_options(command, request);
}

void add_file_options(CLI::App& command, TranscribeArguments& arguments) {
  const auto add_count = [&](const char* name, int& count, const char* meaning) {
    command.add_option(name, count, meaning)->check(CLI::Range(1, 100000))->option_text("N");
  };
  add_count("--audio-track", arguments.audio_track,
            "Which sound track, from 1; default: the file's own choice");
  command.add_flag("--split-channels", arguments.split_channels,
                   "Transcribe each side of a call apart, and label it");
  command
      .add_option("-o,--output", arguments.output,
                  "A file, whose extension picks the format, or a folder; default: standard output")
      ->option_text("FILE|FOLDER");
  command.add_option("--format", arguments.formats, "One, or several with commas; default: txt")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember({"txt", "json", "srt", "vtt", "tsv"}))
      ->option_text("txt|json|srt|vtt|tsv");
  auto* overwrite =
      command.add_flag("--overwrite", arguments.overwrite, "Replace results that exist already");
  command.add_flag("--skip-existing", arguments.skip_existing, "Keep them, to resume a run")
      ->excludes(overwrite);
  command.add_option("--max-cue-seconds", arguments.cues.max_seconds, "Of a subtitle; default: 7")
      ->check(CLI::PositiveNumber)
      ->option_text("S");
  add_count("--max-lines", arguments.cues.max_lines, "Of a subtitle; default: 2");
  add_count("--line-length", arguments.cues.line_length, "In Latin characters; default: 42");
  add_count("--cjk-line-length", arguments.cues.cjk_line_length, "In CJK characters; default: 18");
}

void add_serve_options(CLI::App& command, ServeArguments& arguments) {
  const auto add_limit = [&](const char* name, auto& limit, const std::string& meaning) {
    int usual = 0;
    if constexpr (requires { limit.count(); }) {
      usual = static_cast<int>(limit.count());
    } else {
      usual = limit;
    }
    const auto set = [&limit](int value) { limit = std::decay_t<decltype(limit)>(value); };
    command.add_option_function<int>(name, set, meaning + "; default: " + std::to_string(usual))
        ->check(CLI::Range(1, 1000000))
        ->option_text("N");
  };
  command
      .add_option("--host", arguments.listener.host, "The address to listen on; default: 127.0.0.1")
      ->type_name("ADDRESS");
  command.add_option("--port", arguments.listener.port, "0 picks a free one; default: 8000")
      ->check(CLI::Range(0, 65535))
      ->option_text("N");
  auto* key = command
                  .add_option("--api-key", arguments.guard.api_key,
                              "What clients must send; HARKEN_API_KEY hides it from other users")
                  ->type_name("KEY");
  command.add_flag("--no-api-key", arguments.no_api_key, "Listen beyond loopback without a key")
      ->excludes(key);
  command
      .add_option("--allow-host", arguments.guard.hosts, "Names that clients may reach it by, or *")
      ->delimiter(',')
      ->option_text("NAME,NAME");
  command
      .add_option("--allow-origin", arguments.guard.origins, "Sites whose pages may use it, or *")
      ->delimiter(',')
      ->option_text("URL,URL");
  add_limit("--max-upload-mb", arguments.limits.upload_mb, "Of one request");
  add_limit("--max-audio-minutes", arguments.limits.audio_minutes, "Of one file");
  add_limit("--max-requests", arguments.limits.requests, "Files in progress at once");
  add_limit("--max-streams", arguments.limits.streams, "Live sessions at once");
  add_limit("--max-connections", arguments.listener.most_connections, "Of all kinds");
  add_limit("--idle-seconds", arguments.listener.idle, "Of an HTTP connection");
  add_limit("--live-idle-seconds", arguments.listener.websocket_idle, "Of a live session");
  add_limit("--drain-seconds", arguments.listener.drain, "To finish work after SIGTERM");
}

void add_listen_options(CLI::App& command, ListenArguments& arguments) {
  auto* input =
      command.add_option("INPUT", arguments.input, "- for standard input; default: a microphone")
          ->check(CLI::IsMember({"-"}))
          ->option_text(" ");
  command.add_option("--microphone", arguments.microphone, "Its number, or a part of its name")
      ->type_name("NAME")
      ->excludes(input);
  command.add_flag("--list-microphones", arguments.list_microphones, "Show them, and end");
  auto* rate = command
                   .add_option("--rate", arguments.sample_rate,
                               "Standard input is bare 16-bit little-endian samples at this rate")
                   ->check(CLI::Range(1000, 768000))
                   ->option_text("HZ")
                   ->needs(input);
  command.add_option("--channels", arguments.channels, "Of those; default: 1")
      ->check(CLI::Range(1, 64))
      ->option_text("N")
      ->needs(rate);
  command
      .add_option("--pause-ms", arguments.pause_ms, "The silence that ends a line; default: 800")
      ->check(CLI::Range(300, 10000))
      ->option_text("MS");
  command
      .add_option("--format", arguments.format, "json gives a line for each partial and final text")
      ->check(CLI::IsMember({"txt", "json"}))
      ->option_text("txt|json");
}

}  // namespace

int run(std::vector<std::string> words) {
  ModelArguments model;
  TranscribeArguments transcribe_arguments;
  ServeArguments serve_arguments;
  ListenArguments listen_arguments;
  BenchArguments bench_arguments;
  std::vector<std::string> names;
  bool quiet = false;

  CLI::App app(
      "Speech to text with SenseVoice, Paraformer and Whisper, on the CPU or an NVIDIA GPU.",
      "harken");
  app.footer(std::string(kExamples) + "\n\n`harken transcribe --help` lists the options.");
  app.set_version_flag("--version", std::string("harken ") + harken_version());
  app.allow_windows_style_options(false);
  app.require_subcommand(1);

  CLI::App& transcribe_command =
      *app.add_subcommand("transcribe", "Print what is said in recordings (the default command)");
  transcribe_command.footer(kExamples);
  transcribe_command
      .add_option("INPUT", transcribe_arguments.inputs,
                  "Audio or video files, folders of them, or - for standard input")
      ->required();
  add_hearing_options(transcribe_command, model, transcribe_arguments.request, quiet);
  add_file_options(transcribe_command, transcribe_arguments);

  CLI::App& serve_command =
      *app.add_subcommand("serve", "Serve OpenAI's transcription API, and a page to try it");
  serve_command.footer("The language and the options after it hold for requests that give none.");
  add_serve_options(serve_command, serve_arguments);
  add_hearing_options(serve_command, model, serve_arguments.request, quiet);
  serve_command.remove_option(serve_command.get_option("--translate"));  // which has its own route

  CLI::App& listen_command =
      *app.add_subcommand("listen", "Print what is said into a microphone, as it is said");
  listen_command.footer("");
  add_listen_options(listen_command, listen_arguments);
  add_hearing_options(listen_command, model, listen_arguments.request, quiet);

  CLI::App& bench_command = *app.add_subcommand("bench", "Time a model, from samples to text");
  bench_command.footer("");
  auto* recordings = bench_command.add_option("CLIP", bench_arguments.recordings,
                                              "Recordings to time, each whole");
  add_model_options(bench_command, model, quiet);
  add_request_options(bench_command, bench_arguments.request);
  bench_command.add_flag("--word-times", bench_arguments.word_times, "Work those out too");
  bench_command
      .add_option("--seconds", bench_arguments.seconds, "Lengths to time; default: 3 10 30")
      ->check(CLI::Range(0.1, 30.0))
      ->option_text("S ...")
      ->excludes(recordings);
  bench_command.add_option("--clips", bench_arguments.clips, "Clips in each call; default: 1")
      ->check(CLI::Range(1, 4096))
      ->option_text("N");
  bench_command
      .add_option("--speech", bench_arguments.speech,
                  "A recording to cut those lengths from; default: synthetic babble")
      ->type_name("FILE")
      ->excludes(recordings);
  bench_command
      .add_flag("--mixed", bench_arguments.mixed,
                "One row, whose clips' lengths lie evenly between the least and the most --seconds")
      ->excludes(recordings);
  auto* from_file =
      bench_command
          .add_flag("--from-file", bench_arguments.from_file,
                    "Time each recording as `transcribe` takes it: decoded, and through the VAD")
          ->needs(recordings);
  add_vad_option(bench_command, model)->needs(from_file);
  bench_command.add_flag("--json", bench_arguments.json, "Print the rows as JSON");

  CLI::App& doctor_command =
      *app.add_subcommand("doctor", "Test the CPU and each GPU, and print what a bug report needs");
  doctor_command.footer("");
  add_device_options(doctor_command, model);
  bool doctor_json = false;
  doctor_command.add_flag("--json", doctor_json, "Print the report as JSON");

  app.add_subcommand("convert", "Make a GGUF file of a FunASR checkpoint (in the Python package)");

  CLI::App& models = *app.add_subcommand("models", "List, download and remove models");
  models.footer("");
  models.require_subcommand(0, 1);
  models.add_subcommand("list", "List the models (the default)");
  CLI::App& pull = *models.add_subcommand("pull", "Download models now");
  CLI::App& remove = *models.add_subcommand("remove", "Delete downloaded models");
  for (CLI::App* command : {&pull, &remove}) {
    command->add_option("NAME", names, "Names from the list, or OWNER/NAME")->required();
    command->add_flag("-q,--quiet", quiet, "Show only errors");
  }

  const std::vector<std::string> first_words = {
      "transcribe", "serve", "listen", "bench", "doctor", "models", "-h", "--help", "--version"};
  if (words.empty()) {
    write_text(stderr, app.help());
    return kUsageError;
  }
  if (words[0] == "convert") {
    write_text(stderr, kHowToConvert);
    return kUsageError;
  }
  if (std::ranges::count(first_words, words[0]) == 0) words.insert(words.begin(), "transcribe");
  try {
    std::ranges::reverse(words);  // as CLI11 wants them
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    std::ostringstream text;
    const bool is_mistake = app.exit(error, text, text) != 0;
    write_text(is_mistake ? stderr : stdout, text.str());
    return is_mistake ? kUsageError : 0;
  }
  transcribe_arguments.inputs = expand_wildcards(transcribe_arguments.inputs);
  bench_arguments.recordings = expand_wildcards(bench_arguments.recordings);

  Console console(quiet);
  try {
    if (transcribe_command) return transcribe(model, transcribe_arguments, console);
    if (serve_command) return serve(model, serve_arguments, console);
    if (listen_command) return listen(model, listen_arguments, console);
    if (bench_command) return bench(model, bench_arguments, console);
    if (doctor_command) return doctor(model, doctor_json);
    if (pull) return pull_models(names, console);
    if (remove) return remove_models(names, console);
    return list_models();
  } catch (const std::exception& error) {
    console.complain("error", error.what());
    return dynamic_cast<const UsageError*>(&error) != nullptr ? kUsageError : 1;
  }
}

}  // namespace harken::app
