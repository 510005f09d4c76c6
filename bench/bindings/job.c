/* The C side of ../interfaces.py: MODEL VAD FORMAT HOTWORDS FOLDER FILE... */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harken.h"

static void check(harken_status status) {
  if (status == HARKEN_OK) return;
  fprintf(stderr, "%s\n", harken_last_error());
  exit(1);
}

static void save(const char* text, const char* folder, const char* input, const char* format) {
  const char* name = strrchr(input, '/') + 1;
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%.*s.%s", folder, (int)strcspn(name, "."), name, format);
  FILE* file = fopen(path, "w");
  if (file == NULL || fputs(text, file) < 0 || fclose(file) != 0) {
    perror(path);
    exit(1);
  }
}

int main(int argc, char** argv) {
  const char *format = argv[3], *list = argv[4], *folder = argv[5];
  char** files = argv + 6;
  const size_t count = (size_t)argc - 6;

  const harken_model_options loading = {.struct_size = sizeof loading, .vad = argv[2]};
  harken_model* model = NULL;
  check(harken_model_load(argv[1], &loading, &model));
  harken_hotwords* hotwords = NULL;
  if (*list != '\0') check(harken_hotwords_create(list, strlen(list), NULL, &hotwords));
  const harken_transcribe_options options = {.struct_size = sizeof options,
                                             .language = "en",
                                             .hotwords = hotwords,
                                             .no_word_times = strcmp(format, "txt") == 0};

  harken_audio* audios[count];
  harken_result* results[count];
  for (size_t i = 0; i < count; ++i) check(harken_audio_open_file(files[i], &audios[i]));
  check(harken_transcribe_batch(model, audios, count, &options, results));
  for (size_t i = 0; i < count; ++i) {
    const char* text = NULL;
    check(harken_result_format(results[i], format, &text));
    save(text, folder, files[i], format);
    harken_result_free(results[i]);
    harken_audio_free(audios[i]);
  }
  harken_hotwords_free(hotwords);
  harken_model_free(model);
  return 0;
}
