#include "support/arguments.hpp"

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <iostream>
#include <kiln/device.hpp>

namespace example {
namespace {

void add(CLI::App& app, const Option& option, bool& flag) {
  app.add_flag(option.name, flag, option.help);
}

void add(CLI::App& app, const Option& option, std::string& text) {
  app.add_option(option.name, text, option.help)->capture_default_str();
}

template <class Number>
void add(CLI::App& app, const Option& option, Number& number) {
  app.add_option(option.name, number, option.help)
      ->capture_default_str()
      ->check(CLI::Range(Number(option.least), Number(option.most)).description(""));
}

}  // namespace

void parse_arguments(int argc, char** argv, const std::string& description,
                     std::initializer_list<Option> options) {
  CLI::App app{description};
  std::string device;
  app.add_option("--device", device, "cpu, cuda, opencl, gpu or an id; the best if left out");
  for (const Option& option : options) {
    std::visit([&](auto* variable) { add(app, option, *variable); }, option.variable);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error));
  }
  if (!device.empty()) kiln::set_default_device(kiln::device(device));
  const kiln::Device chosen = kiln::current_device();
  std::cout << "Device: " << chosen.id() << " (" << chosen.name() << ")\n";
}

int report(const std::exception& error) {
  std::cerr << "Error: " << error.what() << '\n';
  return EXIT_FAILURE;
}

}  // namespace example
