# All but main() is a library, so that tests/bench can link it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(bench STATIC ${sources})
target_include_directories(bench PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(bench PUBLIC http PRIVATE CLI11::CLI11)

add_executable(safegate-bench main.cpp)
target_link_libraries(safegate-bench PRIVATE dep::allocator bench)
