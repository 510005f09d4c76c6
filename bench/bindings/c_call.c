/* The C API's side of the comparison. A binding's process loads it, and lends it its own model, so
 * that the two sides take turns on the same weights and threads. */
#include <dlfcn.h>
#include <string.h>
#include <time.h>

#include "harken.h"

#define FUNCTION(name) __typeof__(name)* const name##_ = (__typeof__(name)*)dlsym(library, #name)

static double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Transcribes the file, or else the samples. Returns the milliseconds, or -1 unless it hears
 * `text`. */
double time_c_call(void* library, harken_model* model, const char* path, const float* samples,
                   size_t count, const char* text) {
  FUNCTION(harken_audio_open_file);
  FUNCTION(harken_audio_open_samples);
  FUNCTION(harken_transcribe);
  FUNCTION(harken_result_transcript);
  FUNCTION(harken_result_free);
  FUNCTION(harken_audio_free);
  const harken_transcribe_options options = {.struct_size = sizeof options, .language = "en"};
  harken_audio* audio = NULL;
  harken_result* result = NULL;

  const double start = milliseconds();
  if (path != NULL) {
    harken_audio_open_file_(path, &audio);
  } else {
    harken_audio_open_samples_(samples, count, HARKEN_SAMPLE_RATE, 1, &audio);
  }
  const int is_right = harken_transcribe_(model, audio, &options, &result) == HARKEN_OK &&
                       strcmp(harken_result_transcript_(result)->text, text) == 0;
  harken_result_free_(result);
  harken_audio_free_(audio);
  return is_right ? milliseconds() - start : -1;
}
