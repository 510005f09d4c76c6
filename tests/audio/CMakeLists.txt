find_package(FFmpeg REQUIRED)
find_program(FFMPEG_PROGRAM ffmpeg REQUIRED)

# Made while building, since the Windows tests cannot start the host's programs from Wine.
set(recordings ${CMAKE_CURRENT_BINARY_DIR}/recordings)
add_custom_command(
  OUTPUT ${recordings}/done
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make_recordings.sh ${FFMPEG_PROGRAM} ${recordings}
  COMMAND ${CMAKE_COMMAND} -E touch ${recordings}/done
  DEPENDS make_recordings.sh
  VERBATIM)

harken_add_test(audio_test
  SOURCES bad_input_test.cpp channels_test.cpp clock_test.cpp formats_test.cpp inputs_test.cpp runs_test.cpp samples_test.cpp ${recordings}/done
  LIBRARIES harken_audio FFmpeg::avutil)
target_compile_definitions(audio_test PRIVATE HARKEN_RECORDINGS="${recordings}")
