/* from_c MODEL RECORDING */
#include <harken.h>
#include <stdio.h>

int main(int count, char** arguments) {
  const harken_model_options options = {.struct_size = sizeof options, .vad = "none"};
  harken_model* model = NULL;
  harken_audio* audio = NULL;
  harken_result* result = NULL;
  const int works = count == 3 && harken_model_load(arguments[1], &options, &model) == HARKEN_OK &&
                    harken_audio_open_file(arguments[2], &audio) == HARKEN_OK &&
                    harken_transcribe(model, audio, NULL, &result) == HARKEN_OK;
  puts(works ? harken_result_transcript(result)->text : harken_last_error());
  harken_result_free(result);
  harken_audio_free(audio);
  harken_model_free(model);
  return !works;
}
