kiln_layer(passes ir)
kiln_compile_apart(cpu_schedules schedule/cpu_*.cpp)
kiln_compile_apart(gpu_schedules schedule/gpu_*.cpp)
kiln_compile_apart(algebra simplify/algebra.cpp)
