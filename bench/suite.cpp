#include "suite.hpp"

#include <malloc.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <system_error>

#include "fields/fields.hpp"
#include "programs/programs.hpp"

namespace bench {
namespace {

/// A baseline is work that the device does without Kiln's compiler, so it has no graph.
enum class Group : std::uint8_t { compared, baseline, fields };

struct Workload {
  const char* name;
  void (*run)(Trial&);
  Group group = Group::compared;
};

constexpr auto workloads = std::to_array<Workload>({
    {"triad", run_triad},
    {"bias_gelu", run_bias_gelu},
    {"black_scholes", run_black_scholes},
    {"adam", run_adam},
    {"softmax", run_softmax},
    {"layer_norm", run_layer_norm},
    {"column_stats", run_column_stats},
    {"transpose_add", run_transpose_add},
    {"take_sum", run_take_sum},
    {"cumsum", run_cumsum},
    {"argsort", run_argsort},
    {"advect", run_advect},
    {"nearest_centre", run_nearest_centre},
    {"nbody", run_nbody},
    {"integrate", run_integrate},
    {"health_index", run_health_index},
    {"gammatone", run_gammatone},
    {"conv2d_bias_relu", run_conv2d_bias_relu},
    {"conv3d_bias_relu", run_conv3d_bias_relu},
    {"mlp_step", run_mlp_step},
    {"small", run_small},
    {"copy", run_copy, Group::baseline},
    {"launch", run_launch, Group::baseline},
    {"edges", run_edges, Group::fields},
    {"equalise", run_equalise, Group::fields},
    {"life", run_life, Group::fields},
    {"k_means", run_k_means, Group::fields},
    {"sparse_product", run_sparse_product, Group::fields},
    {"group_by", run_group_by, Group::fields},
    {"asian_option", run_asian_option, Group::fields},
    {"moving_averages", run_moving_averages, Group::fields},
    {"lennard_jones", run_lennard_jones, Group::fields},
    {"fft", run_fft, Group::fields},
});

/// Points the disk caches of Kiln and of the drivers at a new folder, for as long as it lives.
class EmptyCaches {
 public:
  EmptyCaches() {
    if (mkdtemp(folder_.data()) == nullptr) {
      throw std::system_error(errno, std::generic_category(), folder_);
    }
    for (const char* variable : {"KILN_CACHE_DIR", "CUDA_CACHE_PATH", "POCL_CACHE_DIR"}) {
      setenv(variable, (folder_ + "/" + variable).c_str(), 1);
    }
  }
  EmptyCaches(const EmptyCaches&) = delete;
  EmptyCaches& operator=(const EmptyCaches&) = delete;
  ~EmptyCaches() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

 private:
  std::string folder_ = std::filesystem::temp_directory_path() / "kiln-bench-XXXXXX";
};

/// Makes glibc reuse large blocks, as peers.py does. Otherwise the checks are mostly page faults.
void keep_freed_memory() {
  mallopt(M_TRIM_THRESHOLD, -1);
  mallopt(M_MMAP_MAX, 0);
}

Scale scale_named(const std::string& name) {
  return name == "gpu" ? Scale::gpu : name == "cpu" ? Scale::cpu : Scale::check;
}

}  // namespace

std::vector<std::string> workload_names() {
  std::vector<std::string> names;
  for (const Workload& workload : workloads) names.emplace_back(workload.name);
  return names;
}

bool run_suite(const Settings& settings) {
  if (settings.graphs.empty()) keep_freed_memory();
  const EmptyCaches caches;
  const kl::Device device =
      settings.device.empty() ? kl::current_device() : kl::device(settings.device);
  const kl::DeviceScope scope{device};
  const std::string title = device.id() + " " + device.name();
  const std::string scale = !settings.scale.empty() ? settings.scale
                            : device.is_gpu()       ? "gpu"
                                                    : "cpu";
  for (const std::string& folder : {settings.save, settings.graphs}) {
    if (!folder.empty()) std::filesystem::create_directories(folder);
  }
  if (!settings.json && settings.graphs.empty()) print_heading(title, scale);

  bool all_right = true;
  for (const auto& [name, run, group] : workloads) {
    const bool chosen = settings.only.empty() ? settings.fields == (group == Group::fields)
                                              : std::ranges::count(settings.only, name) > 0;
    if (!chosen || (group == Group::baseline && !settings.graphs.empty())) continue;
    Trial trial(settings, scale_named(scale),
                {.workload = name, .peer = "kiln", .device = title, .gpu = device.is_gpu()});
    try {
      run(trial);
    } catch (const std::exception& error) {
      trial.fail(error.what());
    }
    all_right = all_right && !trial.failed();
  }
  return all_right;
}

}  // namespace bench
