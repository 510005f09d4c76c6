harken_add_test(
  hub_test
  SOURCES fake_hub.cpp loopback_server.cpp model_store_test.cpp transfer_test.cpp
          whisper_download_test.cpp
  LIBRARIES harken_hub $<$<PLATFORM_ID:Windows>:ws2_32>)
