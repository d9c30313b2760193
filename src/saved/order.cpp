#include "saved/order.hpp"

#include <fstream>

#include "base/atomic_file.hpp"
#include "journal/json_fields.hpp"

namespace kanalyze::saved {
namespace {

// As CBOR, which takes paths that are not UTF-8.

void write(const Json& json, const std::filesystem::path& path) {
  write_atomically(path, [&](std::ostream& out) { Json::to_cbor(json, out); });
}

template <class T>
T read(const std::filesystem::path& path) {
  T value;
  decode(Json::from_cbor(std::ifstream(path, std::ios::binary)), value);
  return value;
}

}  // namespace

void write_order(const Order& order, const std::filesystem::path& folder) {
  write(encode(order), folder / "order");
}

Order read_order(const std::filesystem::path& folder) { return read<Order>(folder / "order"); }

void write_answer(const Answer& answer, const std::filesystem::path& folder) {
  write(encode(answer), folder / "answer");
}

std::optional<Answer> take_answer(const std::filesystem::path& folder) {
  if (!std::filesystem::exists(folder / "answer")) return std::nullopt;
  auto answer = read<Answer>(folder / "answer");
  std::filesystem::remove(folder / "answer");
  return answer;
}

}  // namespace kanalyze::saved
