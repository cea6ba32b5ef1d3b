# What black-box tests are made of. It uses nothing from src, so that a fault there cannot hide itself here.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(test_support STATIC ${sources})
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_support PUBLIC GTest::gmock nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE dep::openssl dep::rabbitmq)
target_compile_definitions(test_support PRIVATE SANITIZERS="${SAFEGATE_SANITIZE}")

# The shim is loaded before a sanitizer's runtime, so it cannot use one.
add_library(fault_shim MODULE shim/fault_shim.cpp)
target_include_directories(fault_shim PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(fault_shim PRIVATE -fno-sanitize=all)
target_link_options(fault_shim PRIVATE -fno-sanitize=all)
