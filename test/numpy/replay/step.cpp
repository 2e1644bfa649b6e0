#include "step.hpp"

#include <array>
#include <sstream>
#include <stdexcept>

namespace replay {
namespace {

constexpr std::array type_names{
#define REPLAY_NAME(T, name, kind) #name,
    REPLAY_TYPES(REPLAY_NAME)
#undef REPLAY_NAME
};

std::vector<std::string> fields(const std::string& text, char separator) {
  std::vector<std::string> found;
  std::istringstream in(text);
  for (std::string field; std::getline(in, field, separator);) found.push_back(field);
  return found;
}

}  // namespace

std::string_view name_of(Type type) { return type_names.at(static_cast<std::size_t>(type)); }

Type type_named(std::string_view name) {
  for (std::size_t i = 0; i < type_names.size(); ++i) {
    if (name == type_names[i]) return static_cast<Type>(i);
  }
  throw std::invalid_argument("there is no type " + std::string(name));
}

void refuse(Type type) {
  throw std::invalid_argument("the row takes no " + std::string(name_of(type)) + " here");
}

#define REPLAY_CONSTRUCTOR(T, name, kind) \
  Value::Value(kl::Tensor<T> x) : type(Type::name), shape(x.shape()), tensor(std::move(x)) {}
REPLAY_TYPES(REPLAY_CONSTRUCTOR)
#undef REPLAY_CONSTRUCTOR

Step::Step(std::vector<std::string> words, Variables& variables)
    : words_(std::move(words)), variables_(&variables) {}

const std::string& Step::word(std::size_t i) const {
  if (i >= size()) throw std::invalid_argument("an argument is missing");
  return words_[i];
}

Value& Step::value(std::size_t i) const {
  const auto found = variables_->find(word(i));
  if (found == variables_->end()) throw std::invalid_argument("there is no tensor " + word(i));
  return found->second;
}

const kl::Tensor<std::int64_t>& Step::indices(std::size_t i) const {
  return value(i).as<std::int64_t>();
}

const kl::Tensor<bool>& Step::mask(std::size_t i) const { return value(i).as<bool>(); }

std::int64_t Step::integer(std::size_t i) const { return std::stoll(word(i)); }

std::vector<std::int64_t> Step::list(std::size_t i) const {
  std::vector<std::int64_t> values;
  for (const std::string& field : fields(word(i).substr(1, word(i).size() - 2), ','))
    values.push_back(std::stoll(field));
  return values;
}

std::vector<std::pair<std::int64_t, std::int64_t>> Step::pairs(std::size_t i) const {
  const std::vector<std::int64_t> values = list(i);
  std::vector<std::pair<std::int64_t, std::int64_t>> found;
  for (std::size_t k = 0; k < values.size(); k += 2)
    found.emplace_back(values[k], values.at(k + 1));
  return found;
}

kl::Slice Step::slice(std::size_t i) const {
  std::vector<std::string> bounds = fields(word(i), ':');
  bounds.resize(3);
  kl::Slice found;
  if (!bounds[0].empty()) found.start = std::stoll(bounds[0]);
  if (!bounds[1].empty()) found.stop = std::stoll(bounds[1]);
  if (!bounds[2].empty()) found.step = std::stoll(bounds[2]);
  return found;
}

Type Step::type(std::size_t i) const { return type_named(fields(word(i), '=').at(0)); }

std::complex<double> Step::scalar(std::size_t i) const {
  const std::vector<std::string> parts = fields(fields(word(i), '=').at(1), ',');
  return {std::stod(parts.at(0)), parts.size() > 1 ? std::stod(parts[1]) : 0};
}

}  // namespace replay
