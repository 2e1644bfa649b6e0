// kiln-replay runs a program through Kiln's public interface, a line at a time. The NumPy side of
// the test writes the lines to its standard input, and gets one line back for each:
//
//   v2 = FUNCTION ARGUMENTS...   answers with the result's type and shape
//   read v2 FILE                 writes the bare elements to a file
//   eval v1 v2...                evaluates tensors together
//   drop v1                      lets go of a tensor
//   device NAME, unfused         hold from then on
//   functions                    answers with their names
//
// An exception is answered with `error:` and its message, and ends the run.

#include <fstream>
#include <iostream>
#include <iterator>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <tuple>

#include "step.hpp"

namespace replay {
namespace {

class Session {
 public:
  Session() {
    for (const auto rows : {unary_rows, binary_rows, promoting_rows, subscript_rows, function_rows,
                            everyday_rows, spectral_rows}) {
      for (const Row& row : rows()) table_.emplace(row.name, row.call);
    }
  }

  std::string answer(const std::vector<std::string>& words) {
    if (words.size() > 2 && words[1] == "=") return call(words);
    const std::string& verb = words.at(0);
    const Step s({words.begin() + 1, words.end()}, variables_);
    if (verb == "functions") return names();
    if (verb == "read") {
      read(s.value(0), s.word(1));
    } else if (verb == "eval") {
      eval(s);
    } else if (verb == "drop") {
      variables_.erase(s.word(0));
    } else if (verb == "device") {
      kl::set_default_device(kl::device(s.word(0)));
    } else if (verb == "unfused") {
      options_.emplace(kl::Options{.fuse = false});
    } else {
      throw std::invalid_argument("there is no verb " + verb);
    }
    return "ok";
  }

 private:
  std::string call(const std::vector<std::string>& words) {
    const auto row = table_.find(words[2]);
    if (row == table_.end()) throw std::invalid_argument("there is no function " + words[2]);
    const Value& value = variables_[words[0]] =
        row->second(Step({words.begin() + 3, words.end()}, variables_));
    return std::string(name_of(value.type)) + ' ' + kl::to_string(value.shape);
  }

  [[nodiscard]] std::string names() const {
    std::string all;
    for (const auto& [name, function] : table_) all += std::string(name) + ' ';
    return all;
  }

  static void read(Value& value, const std::string& path) {
    with_type<any>(value.type, [&]<class T>() {
      const kl::Tensor<T>& x = value.as<T>();
      std::vector<char> bytes(x.size() * sizeof(T));
      x.copy_to(std::span(reinterpret_cast<T*>(bytes.data()), x.size()));
      std::ofstream(path, std::ios::binary).write(bytes.data(), std::ssize(bytes));
      return Value();
    });
  }

  static void eval(const Step& s) {
#define REPLAY_LIST(T, name, kind) std::vector<kl::Tensor<T>>(),
    std::tuple lists{REPLAY_TYPES(REPLAY_LIST)};
#undef REPLAY_LIST
    for (std::size_t i = 0; i < s.size(); ++i) {
      with_type<any>(s.value(i).type, [&]<class T>() {
        std::get<std::vector<kl::Tensor<T>>>(lists).push_back(s.value(i).as<T>());
        return Value();
      });
    }
    kl::eval(lists);
  }

  std::map<std::string_view, Value (*)(const Step&)> table_;
  Variables variables_;
  std::optional<kl::OptionsScope> options_;
};

}  // namespace
}  // namespace replay

int main() try {
  replay::Session session;
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream in(line);
    const std::vector<std::string> words(std::istream_iterator<std::string>(in), {});
    if (!words.empty() && !words[0].starts_with('#'))
      std::cout << session.answer(words) << '\n' << std::flush;
  }
} catch (const std::exception& error) {
  std::cout << "error: " << error.what() << '\n';
  return 1;
}
