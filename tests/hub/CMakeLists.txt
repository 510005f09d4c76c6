add_library(harken_fake_hub STATIC fake_hub.cpp loopback_server.cpp)
target_link_libraries(harken_fake_hub PUBLIC harken_test_support harken_hub
                                             $<$<PLATFORM_ID:Windows>:ws2_32>)
target_compile_options(harken_fake_hub PRIVATE -O1)

harken_add_test(hub_test SOURCES model_store_test.cpp transfer_test.cpp whisper_download_test.cpp
                LIBRARIES harken_fake_hub)
