// The two ways in which the rows of a batch reach its kernel, as codegen/c/batches.cpp reads them.

#include "runtime/gpu/batches.hpp"

#include <array>
#include <mutex>

#include "ir/support.hpp"

namespace kiln::detail::runtime {
namespace {

/// The queue is in order, so each launch can fill the same table.
class InTable final : public Executable {
 public:
  InTable(Driver& driver, std::unique_ptr<Executable> kernel, std::size_t row_length)
      : driver_(driver), kernel_(std::move(kernel)), row_length_(row_length) {}
  InTable(const InTable&) = delete;
  InTable& operator=(const InTable&) = delete;
  ~InTable() override { release(); }

  void launch(std::int64_t groups, std::span<const std::uint64_t> rows,
              double work_ns) const override {
    const auto bytes = static_cast<std::int64_t>(rows.size_bytes());
    const std::scoped_lock guard(mutex_);
    if (bytes > bytes_) {
      const Address larger = driver_.allocate(bytes);
      if (larger == 0) fail<OutOfMemory>("there is no room for {} bytes of arguments", bytes);
      release();
      table_ = larger;
      bytes_ = bytes;
    }
    driver_.upload(table_, rows.data(), bytes);
    kernel_->launch(groups, std::array<std::uint64_t, 2>{table_, rows.size() / row_length_},
                    work_ns);
  }

 private:
  void release() const {
    if (table_ != 0) driver_.free(table_, bytes_);
  }

  Driver& driver_;
  std::unique_ptr<Executable> kernel_;
  std::size_t row_length_;
  mutable std::mutex mutex_;
  mutable Address table_ = 0;
  mutable std::int64_t bytes_ = 0;
};

/// Spare rows repeat the last, which makes them the same instance.
class AsArguments final : public Executable {
 public:
  AsArguments(std::unique_ptr<Executable> kernel, std::size_t row_length, std::size_t instances)
      : kernel_(std::move(kernel)), row_length_(row_length), instances_(instances) {}

  void launch(std::int64_t groups, std::span<const std::uint64_t> rows,
              double work_ns) const override {
    std::vector arguments(rows.begin(), rows.end());
    const std::span last = rows.last(row_length_);
    while (arguments.size() < row_length_ * instances_)
      arguments.insert(arguments.end(), last.begin(), last.end());
    kernel_->launch(groups, arguments, work_ns);
  }

 private:
  std::unique_ptr<Executable> kernel_;
  std::size_t row_length_, instances_;
};

}  // namespace

std::unique_ptr<Executable> load_batch(Driver& driver, EntryPoint entry, int instances,
                                       const std::string& binary) {
  std::vector<int> row = std::exchange(entry.argument_bytes, {});
  row.push_back(size_of(DType::i32));
  if (instances == kernel::any_number) {
    entry.argument_bytes = {sizeof(Address), size_of(DType::i32)};
    return std::make_unique<InTable>(driver, driver.load_source(entry, binary), row.size());
  }
  for (int i = 0; i < instances; ++i)
    entry.argument_bytes.insert(entry.argument_bytes.end(), row.begin(), row.end());
  return std::make_unique<AsArguments>(driver.load_source(entry, binary), row.size(), instances);
}

}  // namespace kiln::detail::runtime
