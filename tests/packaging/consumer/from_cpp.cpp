// from_cpp MODEL RECORDING
#include <harken.hpp>
#include <iostream>

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const harken::Model model(arguments[1], {.vad = "none"});
  std::cout << model.transcribe(harken::Audio::file(arguments[2])).format("txt");
}
