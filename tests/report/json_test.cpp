#include <sys/resource.h>

#include <limits>
#include <random>
#include <sstream>

#include "base/atomic_file.hpp"
#include "journal/json_fields.hpp"
#include "kanalyze/error.hpp"
#include "kanalyze/report.hpp"
#include "report/json/limits.hpp"
#include "report/json/schema.hpp"
#include "support/catch.hpp"
#include "support/paths.hpp"

using namespace kanalyze;
namespace fs = std::filesystem;

namespace {

/// Gives every field, however deep, a value of its own.
template <class T>
void fill(T& value, int& next) {
  if constexpr (HasFields<T>) {
    for_each_field(value, [&](std::string_view, auto& member) { fill(member, next); });
  } else if constexpr (is_instance<T, std::optional>) {
    fill(value.emplace(), next);
  } else if constexpr (is_instance<T, std::map>) {
    fill(value["key"], next);
  } else if constexpr (std::is_same_v<T, Counters>) {
    value.set("known.sum", ++next / 7.0);
    value.set("absent.sum", {});
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = "\"é\\\n" + std::to_string(++next);
  } else if constexpr (std::is_arithmetic_v<T>) {
    value = static_cast<T>(++next * 1.1);
  } else {
    if constexpr (is_instance<T, std::vector>) value.resize(2);
    for (auto& item : value) fill(item, next);
  }
}

Report synthetic_report() {
  Report report;
  int next = 0;
  fill(report, next);
  report.schema_version = report_schema_version;
  report.tool = {};
  for (Launch& launch : report.launches) launch.device = 1;
  for (SurveyGpu& gpu : report.survey->gpus) gpu.device = 0;
  return report;
}

std::string json_of(const Report& report) {
  std::ostringstream out;
  write_json(out, report);
  return out.str();
}

struct Scratch {
  test::TempDir folder;
  std::string path = folder / "report.json";

  [[nodiscard]] Report read(std::string_view text) const {
    fs::remove(path);  // Overwriting would make ext4 wait for the disk.
    test::write_file(path, text);
    return read_report(path);
  }

  /// The message, or nothing when the text is a sound report.
  [[nodiscard]] std::string refusal(std::string_view text) const try {
    static_cast<void>(read(text));
    return "";
  } catch (const Error& error) {
    REQUIRE(error.status() == exit_status::bad_input);
    return error.what();
  }

  [[nodiscard]] auto files() const {
    return std::distance(fs::directory_iterator(folder.path()), {});
  }
};

/// The smallest report, with further members.
std::string report_with(const std::string& members) {
  return R"({"schema_version": 1, "tool": {"name": "kanalyze"}, "devices": [{}], "launches": [], )" +
         members + "}";
}

template <class T>
constexpr const char* json_type() {
  if (std::is_same_v<T, bool>) return "boolean";
  if (std::is_integral_v<T>) return "integer";
  if (std::is_floating_point_v<T>) return "number";
  if (std::is_same_v<T, std::string>) return "string";
  constexpr bool is_fixed_array = requires { std::tuple_size<T>::value; };
  return is_instance<T, std::vector> || is_fixed_array ? "array" : "object";
}

/// Lists where a schema and the structs disagree.
struct Drift {
  Json root = Json::parse(report::schema());
  std::string problems;

  void expect(bool holds, const std::string& path, const char* problem) {
    if (!holds) problems += path + " " + problem + "\n";
  }

  template <class T>
  void compare_fields(const Json& node, const std::string& path) {
    Json properties = node.at("properties");
    const T object{};
    for_each_field(object, [&]<class Member>(std::string_view field, const Member&) {
      const std::string name(field);
      expect(properties.contains(name), path + "." + name, "is not in the schema");
      if (!properties.contains(name)) return;
      expect(properties[name].contains("description"), path + "." + name, "has no description");
      compare<Member>(properties[name], path + "." + name);
      properties.erase(name);
    });
    for (const auto& extra : properties.items()) {
      expect(false, path + "." + extra.key(), "is not in the struct");
    }
  }

  template <class T>
  void compare(Json node, const std::string& path) {
    if constexpr (is_instance<T, std::optional>) {
      const bool referenced = node.contains("anyOf");
      const Json types = node[referenced ? "anyOf" : "type"];
      expect(types.size() == 2 && (referenced ? types[1]["type"] : types[1]) == "null", path,
             "may be null");
      if (types.size() == 2) (referenced ? node : node["type"]) = types[0];
      compare<typename T::value_type>(node, path);
    } else {
      if (node.contains("$ref")) {
        node = root.at(Json::json_pointer(node["$ref"].get<std::string>().substr(1)));
      }
      expect(node["type"] == json_type<T>(), path, "has another type");
      if constexpr (HasFields<T>) {
        compare_fields<T>(node, path);
      } else if constexpr (is_instance<T, std::vector>) {
        compare<typename T::value_type>(node["items"], path + "[]");
      } else if constexpr (is_instance<T, std::map>) {
        compare<typename T::mapped_type>(node["additionalProperties"], path + ".*");
      }
    }
  }
};

}  // namespace

TEST_CASE_METHOD(Scratch, "a launch inherits no counter from the one before") {
  Report report{.devices = {{}}};
  double next = 0;
  for (const std::string names : {"abc", "abc", "ab", "", "abcd", "ba", "bc", "x"}) {
    Launch& launch = report.launches.emplace_back();
    for (const char name : names) launch.counters.set(std::string(1, name), ++next);
  }
  CHECK(json_of(read(json_of(report))) == json_of(report));
}

TEST_CASE("the schema describes every field of the structs and no other") {
  Drift drift;
  drift.compare<Report>(drift.root, "report");
  INFO("Update schema/report.schema.json.");
  CHECK(drift.problems == "");  // NOLINT(readability-container-size-empty): shows the problems.
}

TEST_CASE("every field survives writing and reading") {
  const Report report = synthetic_report();
  const std::string text = json_of(report);
  CHECK(Json::parse(text) == encode(report));
  CHECK(json_of(Scratch().read(text)) == text);
}

TEST_CASE("a report that another tool has reordered and reformatted reads the same") {
  Report report = synthetic_report();
  for (Launch& launch : report.launches) launch.counters = {};
  const std::string sorted = nlohmann::json::parse(json_of(report)).dump(1, '\t', true);
  CHECK(json_of(Scratch().read("\xef\xbb\xbf" + sorted + "\r\n")) == json_of(report));
  CHECK(Scratch().read(report_with(R"("exit_code": 3.0, "later": {"a": [1]})")).exit_code == 3);
}

TEST_CASE("JSON has no NaN and no raw control characters and ignores the locale") {
  struct Comma : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    std::string do_grouping() const override { return "\3"; }
  };
  Report report = synthetic_report();
  Launch& launch = report.launches[0];
  launch.pid = 1234567;
  launch.duration_ns = 1234.5;
  launch.sm_clock_hz = std::numeric_limits<double>::quiet_NaN();
  launch.kernel = "a\x1b\x7f\xc2\x9b\xff";
  std::ostringstream out;
  out.imbue(std::locale(out.getloc(), new Comma));
  write_json(out, report);
  CHECK_THAT(out.str(), ContainsSubstring("\"pid\": 1234567,"));
  CHECK_THAT(out.str(), ContainsSubstring("\"duration_ns\": 1234.5,"));
  CHECK_THAT(out.str(), ContainsSubstring("\"sm_clock_hz\": null,"));
  CHECK_THAT(out.str(), ContainsSubstring(R"("kernel": "a\u001b\u007f\u009b\ufffd",)"));
}

TEST_CASE("long names and escapes read back wherever a block of the file ends") {
  const Scratch scratch;
  Report report = synthetic_report();
  for (std::size_t shift = 0; shift < 8; ++shift) {
    std::string& name = report.launches[0].kernel;
    name.assign(shift, 'k');
    while (name.size() < std::size_t{shift == 0 ? 512U : 70U} << 10U) name += "\"é\\";
    CHECK((scratch.read(json_of(report)).launches[0].kernel == name));
  }
}

TEST_CASE("a report cut at any byte is called truncated") {
  const Scratch scratch;
  const std::string text =
      report_with(R"("host": "é\u00e9\"", "x": [true, null, -1.5e+3, {}], "exit_code": 12)");
  for (std::size_t size = 1; size < text.size(); ++size) {
    REQUIRE_THAT(scratch.refusal(text.substr(0, size)), ContainsSubstring("truncated"));
  }
  const std::string whole = json_of(synthetic_report());
  CHECK_THAT(scratch.refusal(whole.substr(0, whole.rfind("known.sum"))),
             ContainsSubstring("in launches[1]"));
}

TEST_CASE("the reader takes as JSON exactly what nlohmann does") {
  const std::vector<std::string> pieces = {"{",       "}",    "[",     "]",      ",",   ":",
                                           " ",       "\"",   "\"k\"", "\"k\":", "\\",  "\\u00e9",
                                           "\\ud800", "0",    "1",     "-",      ".",   "e",
                                           "+",       "true", "null",  "nan",    "inf", "é",
                                           "\xff",    "\n",   "[1,",   "{}"};
  const Scratch scratch;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): failures must repeat.
  int accepted = 0;
  for (int round = 0; round < 10'000; ++round) {
    std::string value;
    for (auto n = 1 + (random() % 5); n > 0; --n) value += pieces[random() % pieces.size()];
    const std::string text = report_with("\"later\": " + value);
    INFO(value);
    REQUIRE(scratch.refusal(text).empty() == Json::accept(text));
    accepted += Json::accept(text) ? 1 : 0;
  }
  CHECK(accepted > 300);
}

TEST_CASE("an unreadable report is refused with its cause") {
  std::string counters = R"("launches": [{"counters": {"a": 1)";
  for (std::size_t i = 0; i < report::limits::counters; ++i) counters += R"(, "a": 1)";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "empty"},
      {"kernel,duration\n", "not a kanalyze report"},
      {"[1]", "not a kanalyze report"},
      {R"({"schema_version": 7, "tool": "other", "launches": 1})", "not a kanalyze report"},
      {"\x1f\x8b\x08", "gunzip"},
      {"\xff\xfe{", "UTF-16"},
      {R"({"launches": {}, "schema_version": 2, "tool": {"name": "kanalyze"}})", "version 2"},
      {R"({"tool": {"name": "kanalyze"}, "launches": []})", "schema_version is missing"},
      {R"({"schema_version": 1, "tool": {"name": "kanalyze"}})", "launches is missing"},
      {report_with("\"x\": " + std::string(1'000'000, '[')), "nested too deeply"},
      {report_with(counters + "}}]"), "limit is 20,000 counters"},
      {report_with(R"("launches": [{}, {"device": 1}])"), "launches[1].device is 1"},
      {report_with(R"("launches": [{"device": -1}, {}])"), "launches[0].device is -1"},
      {report_with(R"("survey": {"gpus": [{"device": 4}]})"), "device is 4"},
      {report_with(R"("launches": [{"grid": [1, 2]}])"), "launches[0].grid is not an array of"},
      {report_with(R"("launches": [{"passes": 1e12}])"), "passes is not a whole number"},
      {report_with(R"("launches": [{"counters": {"\u001b": []}}])"), "\\x1b is not a number"},
      {report_with(R"("launches": [{"duration_ns": NaN}])"), "in launches[0].duration_ns"},
      {report_with(R"("launches": [{"duration_ns": 1e999}])"), "invalid JSON"},
      {report_with(R"("host": "")") + "{}", "invalid JSON"}};
  for (const auto& [text, cause] : cases) {
    CHECK_THAT(Scratch().refusal(text), ContainsSubstring(cause));
  }
}

TEST_CASE("a path that holds no report of a sane size is refused") {
  const Scratch scratch;
  CHECK_THROWS_WITH(read_report(scratch.path), ContainsSubstring("No such file"));
  CHECK_THROWS_WITH(read_report(scratch.folder.path()), ContainsSubstring("Is a directory"));
  CHECK_THAT(scratch.refusal("{\"" + std::string(report::limits::token_bytes + 1, 'k')),
             ContainsSubstring("limit is 64 MiB"));
  fs::resize_file(scratch.path, report::limits::file_bytes + 1);  // Sparse.
  CHECK_THROWS_WITH(read_report(scratch.path), ContainsSubstring("limit is 16 GiB"));
}

TEST_CASE("a reader can drop launches as they come") {
  const Scratch scratch;
  const Report report = synthetic_report();
  write_report(report, scratch.path);
  const auto id = report.launches[1].id;
  const Report read = read_report(scratch.path, [&](Launch& launch) { return launch.id == id; });
  REQUIRE(read.launches.size() == 1);
  CHECK(read.launches[0].counters == report.launches[1].counters);
}

TEST_CASE("a write that runs out of room leaves the earlier report and nothing else") {
  const Scratch scratch;
  test::write_file(scratch.path, "earlier");
  rlimit usual = {};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small = {1000, usual.rlim_max};
  std::string message;
  setrlimit(RLIMIT_FSIZE, &small);
  try {
    write_report(synthetic_report(), scratch.path);
  } catch (const Error& error) {
    message = error.what();
  }
  setrlimit(RLIMIT_FSIZE, &usual);
  CHECK_THAT(message, ContainsSubstring("free some space"));
  CHECK(test::read_file(scratch.path) == "earlier");
  CHECK(scratch.files() == 1);
}

TEST_CASE("replacing a file keeps its permissions and the link to it") {
  const Scratch scratch;
  const std::string link = scratch.folder / "latest.json";
  test::write_file(scratch.path, "earlier");
  fs::permissions(scratch.path, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("report.json", link);
  write_atomically(link, [](std::ostream& out) { out << "later"; });
  CHECK(fs::is_symlink(link));
  CHECK(test::read_file(scratch.path) == "later");
  CHECK(fs::status(scratch.path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  CHECK_THROWS_WITH(write_report({}, scratch.folder / "no/such.json"),
                    ContainsSubstring("No such"));
  CHECK(scratch.files() == 2);
}
