#include <CLI/CLI.hpp>
#include <exception>
#include <iostream>

#include "suite.hpp"

int main(int argc, char** argv) {
  bench::Settings settings;
  CLI::App app{
      "Checks each workload against plain C++, then times it: inputs on the device, the "
      "expression\n"
      "built anew in every call, every output written, the best of nine batches. The workload\n"
      "'copy' is the device's own copy, for its bandwidth."};
  app.add_option("--device", settings.device,
                 "cpu, cuda, opencl, gpu or an id; the best if left out");
  app.add_option("--scale", settings.scale, "The sizes; those for the device if left out")
      ->check(CLI::IsMember({"gpu", "cpu", "check"}));
  app.add_option("--only", settings.only, "Workloads, with commas between")
      ->delimiter(',')
      ->check(CLI::IsMember(bench::workload_names()));
  app.add_flag("--fields", settings.fields, "Run the ten programs that no peer has instead");
  app.add_flag("--json", settings.json, "Print a JSON line for each result, as peers.py does");
  app.add_flag("!--no-unfused", settings.unfused, "Skip the unfused runs");
  app.add_flag("!--no-timing", settings.timing, "Stop after the first call and its check");
  app.add_option("--save", settings.save, "Write inputs and outputs to this folder as .npy files");
  app.add_option("--graphs", settings.graphs,
                 "Write each program to this folder as a .kir file, and run none")
      ->excludes("--save");
  CLI11_PARSE(app, argc, argv);

  try {
    return bench::run_suite(settings) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << "kiln-bench: " << error.what() << '\n';
    return 1;
  }
}
