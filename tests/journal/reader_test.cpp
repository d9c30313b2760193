// Journals of synthetic records, from the writer to the reader.
#include "journal/reader.hpp"

#include <cstddef>
#include <fstream>

#include "base/clock.hpp"
#include "journal/writer.hpp"
#include "support/catch.hpp"
#include "support/paths.hpp"

namespace kanalyze::journal {
namespace {

struct Written : test::TempDir {
  Written() {
    writer.write(Kernel{0, "k"});
    writer.write(Selected{});
  }
  [[nodiscard]] ProcessJournal read() const { return Reader(path()).finish().at(0); }

  const std::int64_t began_ns = now_ns();
  Writer writer{path()};
  const std::filesystem::path file = *std::filesystem::directory_iterator(path());
};

int count_events(const Journals& journals) {
  int count = 0;
  trace_of(journals).for_each_event([&](std::size_t, const activity::Event&) { ++count; });
  return count;
}

}  // namespace

TEST_CASE_METHOD(Written, "a journal starts and ends on the monotonic clock") {
  writer.mark(Block::end);
  const ProcessJournal process = read();
  CHECK(began_ns <= process.header.start_ns);
  CHECK(process.header.start_ns <= process.end.value().end_ns);
  CHECK(process.end->end_ns <= now_ns());
}

TEST_CASE_METHOD(Written, "the journal of a killed process is whole but has no end") {
  CHECK_FALSE(read().cut_short);
  CHECK_FALSE(read().end);
}

TEST_CASE_METHOD(Written, "a failed exec takes the end back") {
  writer.mark(Block::end);
  writer.mark(Block::resumed);
  CHECK_FALSE(read().end);
  writer.mark(Block::end);
  CHECK(read().end);
}

TEST_CASE_METHOD(Written, "a block of an unknown type is skipped") {
  writer.write(static_cast<Block>(1000), "from a later release");  // NOLINT(*-cast-out-of-range)
  writer.write(Skipped{});
  const ProcessJournal process = read();
  CHECK(process.finished_launches == 1);
  CHECK(process.damaged_blocks == 0);
  CHECK_FALSE(process.cut_short);
}

TEST_CASE_METHOD(Written, "a file with another magic number or version is not interpreted") {
  std::string bytes = test::read_file(file);
  ++bytes.at(GENERATE(offsetof(FileHeader, magic), offsetof(FileHeader, version)));
  test::write_file(file, bytes);
  CHECK(read().launches.empty());
  CHECK(read().failure.value().code == "installation_mismatch");
}

TEST_CASE_METHOD(Written,
                 "a journal is read at any byte of its growth and is cut short until the last") {
  writer.write(Skipped{});
  writer.mark(Block::end);
  const std::string whole = test::read_file(file);
  test::write_file(file, "");
  Reader reader(path());
  for (const char byte : whole) {
    reader.poll();
    REQUIRE(reader.journals().at(0).cut_short);
    std::ofstream(file, std::ios::app) << byte;
  }
  CHECK(reader.poll());
  CHECK_FALSE(reader.poll());
  const ProcessJournal process = std::move(reader).finish().at(0);
  CHECK_FALSE(process.cut_short);
  CHECK(process.damaged_blocks == 0);
  CHECK(process.finished_launches == 1);
}

TEST_CASE_METHOD(Written, "a journal that is cut after it was read keeps its records") {
  const activity::Event event{.kind = activity::Kind::finish, .start_ns = 1, .end_ns = 2};
  writer.write(std::span(&event, 1));
  const std::uintmax_t with_one_event = std::filesystem::file_size(file);
  writer.write(std::span(&event, 1));
  const std::uintmax_t with_two_events = std::filesystem::file_size(file);
  writer.write(Skipped{});
  writer.mark(Block::end);
  const std::string whole = test::read_file(file);

  for (std::size_t size = 0; size < whole.size(); ++size) {
    CAPTURE(size);
    test::write_file(file, whole);
    Reader reader(path());
    reader.poll();
    REQUIRE_FALSE(reader.journals().at(0).cut_short);
    std::filesystem::resize_file(file, size);
    const Journals journals = std::move(reader).finish();
    REQUIRE(journals.at(0).cut_short);
    REQUIRE(journals.at(0).finished_launches == 1);
    REQUIRE(count_events(journals) ==
            (size >= with_one_event ? 1 : 0) + (size >= with_two_events ? 1 : 0));
  }
}

TEST_CASE_METHOD(Written, "a journal that is removed or emptied under its writer is cut short") {
  const activity::Event event{.kind = activity::Kind::finish, .start_ns = 1, .end_ns = 2};
  writer.write(std::span(&event, 1));
  Reader reader(path());
  reader.poll();
  if (GENERATE(true, false)) {
    std::filesystem::remove(file);
  } else {
    std::filesystem::resize_file(file, 0);
  }
  reader.poll();
  writer.write(Skipped{});  // An emptied file gets its length back, with a hole.
  const Journals journals = std::move(reader).finish();
  CHECK(journals.at(0).cut_short);
  CHECK(journals.at(0).launches.size() == 1);
  CHECK(count_events(journals) == 0);
}

}  // namespace kanalyze::journal
