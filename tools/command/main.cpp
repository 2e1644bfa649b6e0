// The `kiln` command: its arguments and exit codes. Each verb has a file of its own.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "command.hpp"
#include "kiln/device.hpp"
#include "kiln/error.hpp"
#include "kiln/options.hpp"
#include "runtime/support/environment.hpp"

namespace {

namespace command = kiln::detail::command;

enum ExitCode : std::uint8_t { success, bad_input, bad_usage, device_failure, internal_error };

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "kiln " KILN_VERSION);
    app_.require_subcommand(0, 1);
    add_common(app_);
    add(app_, "devices", "List the devices, and say why a back end has none", command::devices);
    add_dump();
    add_run();
    add_target(add_program("explain", "Describe each kernel, and why it is apart from the next",
                           command::explain));
    add_bench();
    CLI::App& cache = *app_.add_subcommand("cache", "Look after the compiled kernels on disk");
    cache.require_subcommand(0, 1);
    add(cache, "info", "Show the cache's folder and size", command::cache_info);
    add(cache, "clear", "Remove Kiln's entries, and no other file", command::cache_clear);
  }

  int run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
      check_streams();
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? success : bad_usage;
    }
    if (action_ == nullptr) {
      std::cerr << app_.help();
      return bad_usage;
    }
    kiln::detail::runtime::check_environment();  // not every verb looks up a device
    // Or the compile time would be that of loading.
    if (action_ == command::bench) ::setenv("KILN_CACHE_LIMIT", "0", 1);
    if (!device_.empty()) kiln::set_default_device(kiln::device(device_));
    const kiln::OptionsScope scope{{.fuse = unfused_ ? std::optional(false) : std::nullopt}};
    if (!(std::cout << action_(request_) << std::flush)) {
      throw kiln::IoError("cannot write to standard output");
    }
    return success;
  }

 private:
  using Action = std::string (*)(const command::Request&);

  void check_streams() const {
    if (std::ranges::count(request_.inputs, "-") + (request_.file == "-" ? 1 : 0) > 1) {
      throw CLI::ValidationError("Only one file can come from standard input");
    }
    if (std::ranges::count(request_.outputs, "-") + (request_.json ? 1 : 0) > 1) {
      throw CLI::ValidationError("Standard output can take only one file, or the JSON");
    }
  }

  void add_common(CLI::App& app) {
    app.add_option("--device", device_, "cpu, cuda, opencl, gpu or an id such as opencl:1");
    app.add_flag("--json", request_.json, "Print JSON");
  }

  CLI::App& add(CLI::App& parent, const std::string& name, const std::string& help, Action action) {
    CLI::App& app = *parent.add_subcommand(name, help);
    app.callback([this, action] { action_ = action; });
    add_common(app);
    return app;
  }

  CLI::App& add_program(const std::string& name, const std::string& help, Action action) {
    CLI::App& app = add(app_, name, help, action);
    app.add_option("file", request_.file, "A .kir file, or - for standard input")->required();
    if (action != command::bench) {
      app.add_flag("--no-fuse", unfused_, "Give each operation a kernel of its own");
    }
    return app;
  }

  void add_target(CLI::App& app) {
    app.add_option("--target", request_.target, "Compile for this, whether or not it is present")
        ->check(CLI::IsMember({"cpu", "cuda", "opencl", "opencl-cpu", "avx512", "avx2", "sse4"}));
  }

  static void add_files(CLI::App& app, const std::string& name, std::vector<std::string>& files,
                        const std::string& help) {
    app.add_option(name, files, help)->allow_extra_args(false)->type_name("FILE");
  }

  void add_dump() {
    CLI::App& app = add_program("dump", "Print a program at one stage", command::dump);
    add_target(app);
    CLI::Option* stage = app.add_option("--stage", request_.stage, "The stage")
                             ->capture_default_str()
                             ->check(CLI::IsMember({"graph", "optimized", "fused", "loops",
                                                    "kernel", "source", "assembly", "ptx", "dot"}));
    app.add_option("--after", request_.after, "Print the graph after this pass, such as cse")
        ->excludes(stage);
    app.add_option("--arch", request_.architecture, "The compute capability for PTX, times ten")
        ->capture_default_str();
  }

  void add_run() {
    CLI::App& app =
        add_program("run", "Run a program on .npy, .npz or .safetensors files", command::run);
    add_files(app, "-i,--input", request_.inputs, "A .npy file for each input, or one archive");
    add_files(app, "-o,--output", request_.outputs,
              "A .npy file for each output, one archive, or none to print them");
  }

  void add_bench() {
    CLI::App& app = add_program("bench", "Compare a program fused and unfused", command::bench);
    add_files(app, "-i,--input", request_.inputs,
              "A .npy file; once for each input, or never for random ones");
    app.add_option("--seed", request_.seed, "Of the random inputs")->capture_default_str();
    app.add_option("--samples", request_.samples, "Timings of each side")
        ->capture_default_str()
        ->check(CLI::Range(1, 1'000'000));
    app.add_option("--seconds", request_.seconds, "For all the timings")
        ->capture_default_str()
        ->check(CLI::Range(0.0, 86'400.0));
  }

  CLI::App app_{"Runs Kiln programs, and shows what its compiler makes of them.", "kiln"};
  command::Request request_;
  std::string device_;
  bool unfused_ = false;
  Action action_ = nullptr;
};

int report(const std::exception& error, ExitCode code) {
  std::cerr << "kiln: " << error.what() << '\n';
  return code;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return CommandLine().run(argc, argv);
  } catch (const kiln::ParseError& error) {
    std::cerr << error.what() << '\n';  // editors look for the file's name at the start
    return bad_input;
  } catch (const kiln::DeviceError& error) {
    return report(error, device_failure);
  } catch (const kiln::OutOfMemory& error) {
    return report(error, device_failure);
  } catch (const std::bad_alloc&) {
    return report(kiln::OutOfMemory("the host is out of memory"), device_failure);
  } catch (const kiln::InternalError& error) {
    return report(error, internal_error);
  } catch (const kiln::Error& error) {
    return report(error, bad_input);
  } catch (const std::exception& error) {
    return report(error, internal_error);
  }
}
