#include "runtime/observe/trace.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>
#include <optional>

#include "kiln/error.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/support/environment.hpp"
#include "runtime/support/file.hpp"
#include "runtime/support/lifetime.hpp"

namespace kiln::detail::runtime::trace {
namespace {

constexpr std::size_t buffer_bytes = 64 << 10;
/// Devices' tracks are numbered above every thread of Linux.
constexpr int first_device_track = 1 << 22;

std::string path_of_trace() {
  std::string path(variable("KILN_TRACE"));
  if (const std::size_t at = path.find("%p"); at != std::string::npos) {
    path.replace(at, 2, std::to_string(::getpid()));
  }
  return path;
}

/// Work whose times the device has yet to tell.
struct Queued {
  Subject subject;
  std::unique_ptr<Event> begun, ended;
};

struct Track {
  int id = 0;
  std::deque<Queued> queued;
  /// Times are taken from the event before, since CUDA gives long ones only roughly.
  std::unique_ptr<Event> last;
  double last_time = 0;
};

void finish_at_exit();

class Trace {
 public:
  Trace() {
    std::atexit(finish_at_exit);
    guarded([&] { file_.emplace(path_of_trace(), O_WRONLY | O_CREAT | O_TRUNC, 0666); });
    buffer_ = "{\"traceEvents\": [\n" + name_track("process_name", ::getpid(), "kiln").text();
  }

  void add(const Subject& subject, double start, double end) {
    guarded([&] { write(subject, ::gettid(), start, end - start); });
  }

  /// Sets a device's clock by the host's, before its first work.
  void meet(DeviceState& device) {
    guarded([&] {
      if (tracks_.contains(&device)) return;
      Track track{first_device_track + static_cast<int>(tracks_.size())};
      track.last = device.driver().record();
      track.last->wait();
      track.last_time = now();
      append(name_track("thread_name", track.id, device.info.id + ' ' + device.info.name));
      tracks_.emplace(&device, std::move(track));
      // Again, so as to run before the exit handlers of the driver that has just started.
      std::atexit(finish_at_exit);
    });
  }

  void add(DeviceState& device, Subject subject, std::unique_ptr<Event> begun) {
    guarded([&] {
      Track& track = tracks_.at(&device);
      track.queued.push_back({std::move(subject), std::move(begun), device.driver().record()});
      while (!track.queued.empty() && track.queued.front().ended->reached()) write_oldest(track);
    });
  }

  void finish() {
    guarded([&] {
      for (auto& [device, track] : tracks_) {
        while (!track.queued.empty()) write_oldest(track);
      }
    });
    const std::scoped_lock guard(mutex_);
    close();
  }

 private:
  template <class F>
  void guarded(F work) {
    const std::scoped_lock guard(mutex_);
    try {
      if (!closed_) work();
    } catch (const Error& error) {
      write_log(fmt::format("KILN_TRACE stops: {}", error.what()));
      close();
    }
  }

  void close() {
    if (std::exchange(closed_, true) || !file_) return;
    try {
      file_->write(buffer_ + "\n]}\n");
      file_->close();
    } catch (const IoError& error) {
      write_log(fmt::format("KILN_TRACE is incomplete: {}", error.what()));
    }
  }

  static Json name_track(std::string_view kind, int track, const std::string& name) {
    return Json::object({{"ph", "M"},
                         {"name", kind},
                         {"pid", ::getpid()},
                         {"tid", track},
                         {"args", Json::object({{"name", name}})}});
  }

  void write_oldest(Track& track) {
    Queued& work = track.queued.front();
    const double start = track.last_time + (work.begun->ns_since(*track.last) / 1000);
    const double duration = work.ended->ns_since(*work.begun) / 1000;
    write(work.subject, track.id, start, duration);
    track.last = std::move(work.ended);
    track.last_time = start + duration;
    track.queued.pop_front();
  }

  void write(const Subject& subject, int track, double start, double duration) {
    append(Json::object({{"ph", "X"},
                         {"cat", subject.category},
                         {"name", subject.name},
                         {"pid", ::getpid()},
                         {"tid", track},
                         {"ts", start},
                         {"dur", duration},
                         {"args", subject.details}}));
  }

  void append(const Json& event) {
    buffer_.append(",\n").append(event.text());
    if (file_ && buffer_.size() >= buffer_bytes) file_->write(std::exchange(buffer_, {}));
  }

  std::mutex mutex_;
  std::optional<File> file_;
  bool closed_ = false;
  std::string buffer_;
  std::map<const DeviceState*, Track> tracks_;
};

void finish_at_exit() {
  if (enabled()) immortal<Trace>().finish();
}

}  // namespace

bool enabled() {
  static const bool wanted = !variable("KILN_TRACE").empty();
  return wanted && fork_generation == 0;
}

double now() {
  const auto time = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::micro>(time).count();
}

void add(const Subject& subject, double start) {
  if (!enabled()) return;
  const double end = now();
  immortal<Trace>().add(subject, start, end);
}

DeviceSpan::DeviceSpan(DeviceState& device, Subject subject)
    : device_(device), subject_(std::move(subject)) {
  if (!device.is_host()) {
    immortal<Trace>().meet(device);
    begun_ = device.driver().record();
  }
  start_ = now();
}

DeviceSpan::~DeviceSpan() {
  if (begun_) {
    immortal<Trace>().add(device_, std::move(subject_), std::move(begun_));
  } else {
    add(subject_, start_);
  }
}

}  // namespace kiln::detail::runtime::trace
