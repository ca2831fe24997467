find_package(yaml-cpp REQUIRED)
target_link_libraries(test_coders PRIVATE yaml-cpp nlohmann_json::nlohmann_json)
