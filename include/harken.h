/* Harken: speech to text with SenseVoice, Paraformer and Whisper, on the CPU or an NVIDIA GPU.
 *
 *   harken_model* model = NULL;
 *   harken_audio* audio = NULL;
 *   harken_result* result = NULL;
 *   if (harken_model_load("auto", NULL, &model) == HARKEN_OK &&
 *       harken_audio_open_file("talk.mp3", &audio) == HARKEN_OK &&
 *       harken_transcribe(model, audio, NULL, &result) == HARKEN_OK) {
 *     puts(harken_result_transcript(result)->text);
 *   } else {
 *     fprintf(stderr, "%s\n", harken_last_error());
 *   }
 *   harken_result_free(result);
 *   harken_audio_free(audio);
 *   harken_model_free(model);
 *
 * Text and paths are UTF-8. The library never prints, exits or aborts. On failure a function sets
 * its output to NULL and returns a status, and harken_last_error() explains. Freeing NULL is
 * harmless. Callbacks run on the thread that made the call, and must not throw or call Harken.
 *
 * In an options struct, zero means the default for every field but struct_size, which is sizeof
 * the struct as you compiled it. Fields are only ever added at the end, also in the structs that
 * the library hands out.
 */
#ifndef HARKEN_H
#define HARKEN_H

#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32)
#define HARKEN_API
#else
#define HARKEN_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t harken_status;
enum {
  HARKEN_OK = 0,
  HARKEN_INVALID_ARGUMENT = 1,
  HARKEN_UNSUPPORTED = 2, /* the model cannot honour an option */
  HARKEN_FILE_ERROR = 3,  /* missing, unreadable or unwritable, a full disk included */
  HARKEN_BAD_MODEL = 4,
  HARKEN_BAD_AUDIO = 5,
  HARKEN_NETWORK_ERROR = 6,
  HARKEN_HUB_REFUSED = 7,
  HARKEN_DEVICE_ERROR = 8,
  HARKEN_OUT_OF_MEMORY = 9,
  HARKEN_NON_FINITE = 10, /* the network's result was NaN or infinite */
  HARKEN_CANCELLED = 11,
  HARKEN_INTERNAL_ERROR = 12
};

HARKEN_API const char* harken_version(void);

/* The cause and remedy of this thread's latest failure. Valid until its next one. */
HARKEN_API const char* harken_last_error(void);

/* ---- Callbacks ---- */

enum { HARKEN_LOG_INFO = 0, HARKEN_LOG_WARNING = 1 };

/* One line, with no newline: which model and device run and why, a download's size, a warning. */
typedef void (*harken_log_callback)(void* user_data, int32_t level, const char* message);

enum { HARKEN_DOWNLOADING = 0, HARKEN_TRANSCRIBING = 1 };

typedef struct harken_progress {
  int32_t activity;
  const char* subject; /* the model's or the audio's name */
  double done;         /* bytes of a download, seconds of audio */
  double total;        /* 0 if unknown */
} harken_progress;

/* Called several times a second. A non-zero result cancels the call, with HARKEN_CANCELLED. */
typedef int32_t (*harken_progress_callback)(void* user_data, const harken_progress* progress);

/* ---- Models ---- */

/* Any number of threads may transcribe with one model at once; their work is batched. */
typedef struct harken_model harken_model;

enum {
  HARKEN_BACKEND_AUTO = 0, /* the GPU if one works, or else the CPU; the log says why */
  HARKEN_BACKEND_CPU = 1,
  HARKEN_BACKEND_CUDA = 2 /* fails rather than fall back */
};

enum {
  HARKEN_PRECISION_FAST = 0, /* 8-bit products for Whisper and for q8 files */
  HARKEN_PRECISION_EXACT = 1 /* f32 throughout */
};

typedef struct harken_model_options {
  uint32_t struct_size;
  int32_t backend;
  int32_t device;  /* 1 + the card's CUDA number; 0: the first card that works */
  int32_t threads; /* for the CPU; 0: as many as the process may use */
  int32_t precision;
  int32_t no_timestamps; /* non-zero for a Whisper that was fine-tuned without them */
  /* A file, or "none". NULL: fsmn-vad.gguf beside the model, or else downloaded. */
  const char* vad;
  /* The folder for downloads. NULL: HARKEN_HOME, or else the user's cache folder. */
  const char* store;
  uint32_t step_ms;   /* about the most work that is batched into one step; 0: 100 */
  uint32_t memory_mb; /* about the most memory for batches, beside the weights; 0: 1536 */
  /* Kept for the model's life, and called by whichever thread is using it. */
  harken_log_callback log;
  harken_progress_callback progress; /* for downloads during harken_model_load() */
  void* user_data;                   /* for both */
  /* The GPU's kernel set: "cuda12", "cuda13" or a set's file. NULL: the first that works. */
  const char* kernels;
  const char* kernel_folder; /* where the sets' files lie; NULL: beside the library */
  int32_t kernels_first;     /* non-zero: `kernels` is a preference, and the other sets follow it */
  int32_t skip_check;        /* non-zero: sets are tried whatever CUDA version the driver reports */
  /* Non-zero: the line that names the device is no warning when a card is left unused. It is for
   * callers who read `gpu_unused` below, and warn in their own way. */
  int32_t no_gpu_warning;
} harken_model_options;

/* `name` is a GGUF file, a Whisper folder, one of harken_store_list()'s names, OWNER/NAME on
 * Hugging Face, or "auto" (also NULL), which picks a model for each input and loads it then.
 * What is missing is downloaded. `options` may be NULL. */
HARKEN_API harken_status harken_model_load(const char* name, const harken_model_options* options,
                                           harken_model** model);
/* No other thread may still be using it. */
HARKEN_API void harken_model_free(harken_model* model);
/* About how many short inputs at once, from one call or from many threads, keep its device busy. */
HARKEN_API int32_t harken_model_concurrency(const harken_model* model);

typedef struct harken_model_info {
  const char* name;   /* as it was given, or "auto" */
  const char* device; /* as in a transcript */
  int32_t can_prompt;
  int32_t can_translate;
  const char* kernels; /* the set that runs, "cuda12" or "cuda13"; empty on the CPU */
  const char* reason;  /* why that device and set, with each refusal of an earlier choice */
  int32_t card;        /* its CUDA number; -1 for the CPU */
  int32_t gpu_unused;  /* non-zero: a card is present and was allowed, but the CPU runs */
} harken_model_info;

/* What it gives lives as long as the model. Ask again for the device, since a card may fail. */
HARKEN_API harken_status harken_model_describe(harken_model* model, const harken_model_info** info);

/* The text is valid during the call. */
typedef void (*harken_text_callback)(void* user_data, const char* text);

/* Tries the CPU, and every kernel set on every card, and hands `write` what a bug report needs, as
 * "txt" or "json". It needs no model, and takes a second or two for each card. After writing, it
 * fails with HARKEN_DEVICE_ERROR if `options`, which may be NULL, would get no sound device. */
HARKEN_API harken_status harken_diagnose(const harken_model_options* options, const char* format,
                                         harken_text_callback write, void* user_data);

/* ---- Audio ---- */

/* One input. It is decoded as it is transcribed, and so can be transcribed once. */
typedef struct harken_audio harken_audio;

/* Fills up to `size` bytes and returns their count: 0 at the end, and negative on failure. */
typedef int64_t (*harken_read_callback)(void* user_data, void* buffer, size_t size);

/* These three take any supported container, recognised by content. `name` is for messages, and
 * may be NULL. Memory that is passed in is not copied, and must outlive the audio. */
HARKEN_API harken_status harken_audio_open_file(const char* path, harken_audio** audio);
HARKEN_API harken_status harken_audio_open_bytes(const void* bytes, size_t size, const char* name,
                                                 harken_audio** audio);
HARKEN_API harken_status harken_audio_open_stream(harken_read_callback read, void* user_data,
                                                  const char* name, harken_audio** audio);
/* `count` interleaved samples of all channels together, with full scale at 1. */
HARKEN_API harken_status harken_audio_open_samples(const float* samples, size_t count,
                                                   int32_t sample_rate, int32_t channels,
                                                   harken_audio** audio);

/* The general form of the four above. Set one of path, bytes, read and samples. */
typedef struct harken_audio_options {
  uint32_t struct_size;
  int32_t track; /* from 1, among the sound tracks; 0: the default one, which the log names */
  /* Non-zero: each channel is transcribed apart. A stream is first copied to a temporary file. */
  int32_t split_channels;
  const char* path;
  const void* bytes;
  const float* samples;
  size_t size; /* of the bytes, or the count of samples */
  int32_t sample_rate;
  int32_t channels;
  harken_read_callback read;
  void* user_data;
  const char* name;
} harken_audio_options;

HARKEN_API harken_status harken_audio_open(const harken_audio_options* options,
                                           harken_audio** audio);

#define HARKEN_SAMPLE_RATE 16000

/* Decodes up to `capacity` mono samples at HARKEN_SAMPLE_RATE, fewer only at the end, for callers
 * who want the sound itself. A later transcription starts after them. */
HARKEN_API harken_status harken_audio_read(harken_audio* audio, float* samples, size_t capacity,
                                           size_t* count);
HARKEN_API void harken_audio_free(harken_audio* audio);

/* ---- Transcribing ---- */

/* Words and phrases that are likely to be said. Threads and models may share it. */
typedef struct harken_hotwords harken_hotwords;

/* `list` is `size` bytes of text, as from a file. Lines or commas separate its entries, and each
 * may end in a weight, as "Harken:2" does. `name` is for messages, and may be NULL. */
HARKEN_API harken_status harken_hotwords_create(const char* list, size_t size, const char* name,
                                                harken_hotwords** hotwords);
HARKEN_API void harken_hotwords_free(harken_hotwords* hotwords);

/* In words, segments and transcripts, text is never NULL, and is empty where there is nothing to
 * say. Times are on the input's own clock. */
typedef struct harken_word {
  double start_seconds;
  double end_seconds;
  const char* text; /* with its punctuation. Each Chinese or Japanese character is a word. */
  float probability;
  int32_t space_before;
} harken_word;

typedef struct harken_segment {
  double start_seconds;
  double end_seconds;
  const char* text;
  const char* language;
  const char* emotion; /* SenseVoice's: "neutral", "happy" ... */
  const char* event;   /* SenseVoice's: "speech", "bgm" ... */
  const harken_word* const* words;
  uint64_t word_count;
  int32_t channel; /* from 1 if the channels were split, or else 0 */
} harken_segment;

/* Gets each segment of input number `input` as soon as it is final, in order, with what it adds to
 * the transcript's text. Both are valid during the call. */
typedef void (*harken_segment_callback)(void* user_data, size_t input,
                                        const harken_segment* segment, const char* added_text);

enum { HARKEN_SCRIPT_SIMPLIFIED = 0, HARKEN_SCRIPT_TRADITIONAL = 1 };

typedef struct harken_transcribe_options {
  uint32_t struct_size;
  int32_t no_itn;       /* non-zero: no punctuation, capitals or digits. Not for Whisper. */
  const char* language; /* a code such as "en"; NULL or "auto" to detect it */
  harken_progress_callback progress; /* also reports what the "auto" model downloads */
  void* user_data;                   /* for both callbacks */
  harken_segment_callback segment;
  const harken_hotwords* hotwords;
  int32_t script;        /* of Chinese */
  int32_t no_word_times; /* non-zero saves their cost, which for Whisper is a pass of its decoder */
  /* These three are Whisper's, so "auto" takes Whisper when one is set. */
  int32_t translate;  /* non-zero: into English */
  int32_t beams;      /* 0: one, which is greedy, or five with hotwords */
  const char* prompt; /* text that could have come just before, for its style and spellings */
  /* Non-zero keeps them for harken_result_token(). It needs a named SenseVoice or Paraformer. */
  int32_t list_tokens;
} harken_transcribe_options;

/* Immutable, and independent of its model and audio. */
typedef struct harken_result harken_result;

/* Blocks until the audio has ended. Audio with no speech gives a result with empty text. */
HARKEN_API harken_status harken_transcribe(harken_model* model, harken_audio* audio,
                                           const harken_transcribe_options* options,
                                           harken_result** result);

/* The same for `count` inputs in shared batches. One that fails gets a NULL result and leaves the
 * others alone; the status is that of the first failure. */
HARKEN_API harken_status harken_transcribe_batch(harken_model* model, harken_audio* const* audios,
                                                 size_t count,
                                                 const harken_transcribe_options* options,
                                                 harken_result** results);
/* Fails as this input of a batch did, with its own message. HARKEN_OK if it did not. */
HARKEN_API harken_status harken_audio_status(const harken_audio* audio);

typedef struct harken_transcript {
  const char* text;
  const char* model;    /* empty if "auto" found no speech to choose one by */
  const char* device;   /* for people, such as "CPU (AVX2, 4 threads)" */
  const char* language; /* the one that is spoken longest */
  double duration_seconds;
  uint64_t segment_count;
  uint64_t token_count; /* all that were decoded, retries included */
} harken_transcript;

/* What the model wrote, tags and </s> included, also where that was judged to be no speech. */
typedef struct harken_token {
  int32_t id;
  const char* piece; /* as in the model's vocabulary; empty if its file has none */
} harken_token;

/* What these give lives as long as the result. An index past the end gives NULL. */
HARKEN_API const harken_transcript* harken_result_transcript(const harken_result* result);
HARKEN_API const harken_segment* harken_result_segment(const harken_result* result, size_t index);
HARKEN_API const harken_token* harken_result_token(const harken_result* result, size_t index);
/* `format` is "txt", "json", "srt", "vtt" or "tsv". */
HARKEN_API harken_status harken_result_format(const harken_result* result, const char* format,
                                              const char** text);
HARKEN_API void harken_result_free(harken_result* result);

/* The limits of a subtitle. */
typedef struct harken_cue_options {
  uint32_t struct_size;
  int32_t max_lines;       /* 0: 2 */
  int32_t line_length;     /* in Latin characters; 0: 42 */
  int32_t cjk_line_length; /* 0: 18 */
  double max_seconds;      /* 0: 7 */
} harken_cue_options;

/* harken_result_format() with other limits. */
HARKEN_API harken_status harken_result_format_cues(const harken_result* result, const char* format,
                                                   const harken_cue_options* options,
                                                   const char** text);
/* Fails as that would, so that a mistake is found before any work. `options` may be NULL. */
HARKEN_API harken_status harken_check_format(const char* format, const harken_cue_options* options);

/* " " or "": what belongs between two texts that were transcribed apart. */
HARKEN_API const char* harken_separator(const char* before, const char* after);

/* ---- The VAD alone, and the model alone ---- */

enum {
  HARKEN_ENDPOINTING_OWN = 0,   /* the stretches that harken_transcribe() gives a model */
  HARKEN_ENDPOINTING_FUNASR = 1 /* those of FunASR's llama.cpp runtime, which may cut a word */
};

typedef struct harken_speech_options {
  uint32_t struct_size;
  int32_t endpointing;
  int32_t max_ms; /* of one stretch, at least 1000 under Harken's own endpointing; 0: 30000 */
  harken_progress_callback progress;
} harken_speech_options;

typedef void (*harken_speech_callback)(void* user_data, double start_seconds, double end_seconds);

/* Visits each stretch of speech, in order, and uses the audio up. Only the model's VAD runs, so an
 * "auto" model loads nothing else. `options` may be NULL, and `user_data` is for both callbacks. */
HARKEN_API harken_status harken_find_speech(harken_model* model, harken_audio* audio,
                                            const harken_speech_options* options,
                                            harken_speech_callback visit, void* user_data);

#define HARKEN_FEATURE_WIDTH 560

/* harken_transcribe() for a named SenseVoice or Paraformer, from FunASR's stacked filter banks
 * before their normalisation (CMVN): a row of HARKEN_FEATURE_WIDTH for each 60 ms. No VAD runs. */
HARKEN_API harken_status harken_transcribe_features(harken_model* model, const float* features,
                                                    size_t rows,
                                                    const harken_transcribe_options* options,
                                                    harken_result** result);

/* ---- Live audio ---- */

/* Sound that is transcribed while it arrives. Any thread may push, finish or cancel, and none of
 * those waits. One thread at a time calls harken_live_next(), which does the work. */
typedef struct harken_live harken_live;

typedef struct harken_live_options {
  uint32_t struct_size;
  int32_t sample_rate; /* 0: HARKEN_SAMPLE_RATE */
  int32_t channels;    /* which are mixed; 0: 1 */
  int32_t partial_ms;  /* of sound between two partial texts; 0: 300; negative: give none */
  int32_t pause_ms;    /* that ends an utterance, from 300 to 10000; 0: 800, as in a file */
} harken_live_options;

/* Each utterance has one STARTED, any number of PARTIALs, one STOPPED and one FINAL, in that order.
 * The next may start before that FINAL, but has no PARTIAL until then. */
enum {
  HARKEN_LIVE_STARTED = 0,
  HARKEN_LIVE_PARTIAL = 1, /* replaces the last one, and has no words. Load makes them rarer. */
  HARKEN_LIVE_STOPPED = 2, /* at a pause, or within speech that is too long for the model */
  HARKEN_LIVE_FINAL = 3,   /* its text is empty if the sound was no speech after all */
  HARKEN_LIVE_END = 4      /* after harken_live_finish() and the last FINAL, and from then on */
};

typedef struct harken_live_event {
  int32_t kind;
  uint64_t utterance; /* from 0 */
  /* Never NULL. Times count from the first sample. Only a PARTIAL and a FINAL have text. */
  const harken_segment* segment;
  const char* added_text; /* what a FINAL adds to the text so far, with any space before it */
} harken_live_event;

/* Either options may be NULL. Of `request`'s callbacks only `progress` is used, for what "auto"
 * downloads in harken_live_next(). Only its user_data and the model must outlive the stream. */
HARKEN_API harken_status harken_live_open(harken_model* model,
                                          const harken_transcribe_options* request,
                                          const harken_live_options* options, harken_live** live);
/* Copies `count` interleaved samples of all channels together, with full scale at 1. */
HARKEN_API harken_status harken_live_push(harken_live* live, const float* samples, size_t count);
/* Seconds of sound that were pushed, and wait to be looked at. None is ever dropped, so a source
 * that is faster than speech should pause while this is large. */
HARKEN_API double harken_live_backlog(const harken_live* live);
/* Says that no more sound will come, which also ends the utterance. It may be repeated. */
HARKEN_API harken_status harken_live_finish(harken_live* live);
/* Makes a waiting harken_live_next(), and every later push and next, give HARKEN_CANCELLED. */
HARKEN_API void harken_live_cancel(harken_live* live);
/* Waits up to `timeout_ms` for an event, or without limit if that is negative, and gives NULL if
 * there is none yet. The event is valid until the next call. A failure ends the stream. */
HARKEN_API harken_status harken_live_next(harken_live* live, int32_t timeout_ms,
                                          const harken_live_event** event);
/* Drops the work that is left. No other thread may still be using it. */
HARKEN_API void harken_live_free(harken_live* live);

/* ---- The store of downloaded models ---- */

typedef struct harken_store_options {
  uint32_t struct_size;
  const char* store; /* as in harken_model_options */
  harken_log_callback log;
  harken_progress_callback progress;
  void* user_data;
} harken_store_options;

typedef struct harken_store_entry {
  const char* name;
  const char* description;
  const char* licence;
  const char* path; /* NULL unless it is installed */
  uint64_t bytes;   /* on disk if installed, or else to download; 0 if unknown */
} harken_store_entry;

/* The entry is valid during the call. */
typedef void (*harken_entry_callback)(void* user_data, const harken_store_entry* entry);

/* Visits the models that have a short name, then any others that are installed. */
HARKEN_API harken_status harken_store_list(const harken_store_options* options,
                                           harken_entry_callback visit, void* user_data);
HARKEN_API harken_status harken_store_pull(const char* name, const harken_store_options* options);
HARKEN_API harken_status harken_store_remove(const char* name, const harken_store_options* options);

#ifdef __cplusplus
}
#endif

#endif /* HARKEN_H */
