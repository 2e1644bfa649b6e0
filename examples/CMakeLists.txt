find_package(CLI11 REQUIRED)
find_package(ZLIB REQUIRED)

# The programs reuse the support library's precompiled header, so their flags must be the same.
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
add_library(kiln_example_support STATIC support/arguments.cpp support/images.cpp
            support/progress.cpp)
target_include_directories(kiln_example_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(kiln_example_support PUBLIC kiln::kiln kiln_settings
                      PRIVATE CLI11::CLI11 ZLIB::ZLIB)
# Optimising CLI11 triples its build time.
set_source_files_properties(support/arguments.cpp PROPERTIES COMPILE_OPTIONS -O0
                            SKIP_PRECOMPILE_HEADERS ON)
kiln_precompile(kiln_example_support PRIVATE <kiln/kiln.hpp> <iostream>)

# Builds NAME.cpp. Its test runs it with the arguments, and looks for EXPECTED in what it prints.
function(kiln_example name expected)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE kiln_example_support)
  kiln_precompile(${name} REUSE_FROM kiln_example_support)
  if(BUILD_TESTING)
    kiln_test(run.${name} ${name} ${ARGN})
    set_tests_properties(run.${name} PROPERTIES
      PASS_REGULAR_EXPRESSION "${expected}" FAIL_REGULAR_EXPRESSION "Error: ")
  endif()
endfunction()

kiln_example(fashion_mnist "6768 of 10000 right.*\nfused +6768 .*\nunfused +6768 ")

kiln_example(walkthrough "output %y")
kiln_example(kmeans "Settled in round 2\nThe largest error is 0\\.0[0-2]")
kiln_example(greeks " 10\\.45058.* 0\\.63683.* 0\\.01876.* 37\\.52403.* -6\\.41402")

find_package(Eigen3 QUIET NO_MODULE)
if(Eigen3_FOUND)
  kiln_example(eigen_interop "Sum of squares: 4\n")
  target_link_libraries(eigen_interop PRIVATE Eigen3::Eigen)
endif()

find_package(CUDAToolkit QUIET)
if(TARGET CUDA::cudart)
  kiln_example(cuda_interop "The last result is 5, after 0 transfers")
  target_link_libraries(cuda_interop PRIVATE CUDA::cudart)
  if(BUILD_TESTING)
    set_tests_properties(run.cuda_interop PROPERTIES SKIP_REGULAR_EXPRESSION "no device 'cuda'")
  endif()
endif()

if(TARGET kiln_dist)
  add_subdirectory(dist)
endif()

# The programs above need no tokenizer, pictures or sound.
find_package(PkgConfig)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(pcre2 IMPORTED_TARGET libpcre2-8>=10.40)
  pkg_check_modules(cairo IMPORTED_TARGET cairo)
  pkg_check_modules(sndfile IMPORTED_TARGET GLOBAL sndfile)
endif()

if(pcre2_FOUND)
  add_library(kiln_gpt2_support STATIC support/gpt2_config.cpp support/tokenizer.cpp)
  target_include_directories(kiln_gpt2_support SYSTEM PRIVATE ${KILN_JSON_INCLUDE_DIR})
  target_link_libraries(kiln_gpt2_support PUBLIC kiln_example_support PRIVATE PkgConfig::pcre2)
  target_compile_options(kiln_gpt2_support PRIVATE -O1)
  add_executable(gpt2 gpt2.cpp)
  target_link_libraries(gpt2 PRIVATE kiln_gpt2_support)
endif()

if(NOT pcre2_FOUND OR NOT cairo_FOUND OR NOT sndfile_FOUND)
  message(STATUS "Most examples are left out: they need PCRE2, cairo and libsndfile")
  return()
endif()
target_sources(kiln_example_support PRIVATE support/picture.cpp)
target_link_libraries(kiln_example_support PRIVATE PkgConfig::cairo)

kiln_example(health_index "Compiled after the first value of rho: 0 kernels" --runs 64)
kiln_example(gammatone "64 channels, 68545 samples at 48000 Hz")
target_link_libraries(gammatone PRIVATE PkgConfig::sndfile)
kiln_example(advect "Runge-Kutta 4: order (3\\.9|4\\.0)" --cells 32 --picture advect.svg)
kiln_example(integrate "J0\\(50\\) = 0\\.0558" --integrals 1000)
kiln_example(particles ": 0 particles" --particles 1000 --dt 0.25)
kiln_example(mandelbrot "area is about 1\\.5" --width 200)
kiln_example(train "Epoch 2: [^\n]* [78][0-9]\\.[0-9]+% right, 0 new kernels, \\+0 bytes"
             --images 2000 --epochs 2)
kiln_example(lstm "Step 150: error 0\\.00[^\n]* 0 new kernels" --steps 150 --length 12)
kiln_example(conjugate_gradient "largest error is [0-9.]+e-1[0-9]" --cells 64)
kiln_example(lattice_boltzmann "fastest flow is 1\\.[2-9]" --diameter 8 --reynolds 30 --steps 600)
kiln_example(turbulence "kept 9[0-9.]+% of its energy" --cells 64 --steps 20)
kiln_example(kalman "which is (0\\.9[7-9]|1\\.0[0-2]|1 )" --filters 10000 --steps 20)
kiln_example(corners "[0-9]+ corners in 512 x 512 pixels")
target_compile_definitions(corners PRIVATE KILN_EXAMPLE_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
kiln_example(online_rnn "Sample 4000: error 0\\.00[^\n]* 0 new plans" --samples 4000)
