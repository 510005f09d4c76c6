/* Its exit status is Harken's for a file that is not there. */
#include <harken.h>

int start(void) {
  harken_audio* audio = NULL;
  return harken_audio_open_file("absent.wav", &audio);
}
