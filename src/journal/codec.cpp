#include "journal/codec.hpp"

#include <fstream>

#include "journal/json_fields.hpp"
#include "kanalyze/error.hpp"

namespace kanalyze::journal {
namespace {

/// Bytes that are not UTF-8 become U+FFFD.
std::string as_line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

template <std::size_t Index = 0>
Record decode_record(const std::string& type, const Json& json) {
  if constexpr (Index == std::variant_size_v<Record>) {
    throw Error("the journal has a record of unknown type '" + type + "'");
  } else {
    using Alternative = std::variant_alternative_t<Index, Record>;
    if (type != Alternative::type) return decode_record<Index + 1>(type, json);
    Alternative record;
    decode(json, record);
    return record;
  }
}

}  // namespace

std::string format_record(const Record& record) {
  return std::visit(
      [](const auto& value) {
        Json json = {{"type", value.type}};
        json.update(encode(value));
        return as_line(json);
      },
      record);
}

Record parse_record(std::string_view line) try {
  const Json json = Json::parse(line);
  return decode_record(json.at("type").get<std::string>(), json);
} catch (const Json::exception& error) {
  throw Error(std::string("the journal has a line that is not a record: ") + error.what());
}

std::string format_origins(const OriginTables& tables) { return as_line(encode(tables)); }

void append_origins(std::string_view text, OriginTables& tables) try {
  OriginTables more;
  decode(Json::parse(text), more);
  const auto append = [](auto& table, auto& rows) {
    table.insert(table.end(), std::move_iterator(rows.begin()), std::move_iterator(rows.end()));
  };
  std::apply(
      [&](auto&... table) {
        std::apply([&](auto&... rows) { (append(table, rows), ...); }, more.tied());
      },
      tables.tied());
} catch (const Json::exception& error) {
  throw Error(std::string("the journal has origins that cannot be read: ") + error.what());
}

void write_plan(const Plan& plan, const std::filesystem::path& path) {
  std::ofstream out(path);
  out << as_line(encode(plan));
  out.close();
  if (!out) {
    throw Error("cannot write " + path.string() + ". Free some space there, or set TMPDIR.");
  }
}

Plan read_plan(const std::filesystem::path& path) try {
  Plan plan;
  decode(Json::parse(std::ifstream(path)), plan);
  return plan;
} catch (const Json::exception&) {
  throw Error("cannot read the plan " + path.string());
}

void write_answer(const StepAnswer& answer, const std::filesystem::path& path) {
  const std::filesystem::path draft = path.string() + ".draft";
  std::ofstream(draft) << as_line(encode(answer));
  std::error_code error;
  std::filesystem::rename(draft, path, error);
  if (error)
    throw Error("cannot write " + path.string() + ". Free some space there, or set TMPDIR.");
}

StepAnswer read_answer(const std::filesystem::path& path) try {
  StepAnswer answer;
  decode(Json::parse(std::ifstream(path)), answer);
  return answer;
} catch (const Json::exception&) {
  throw Error("cannot read " + path.string() + ". Free some space there, or set TMPDIR.");
}

}  // namespace kanalyze::journal
