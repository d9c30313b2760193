#include "saved/file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <zstd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/text.hpp"
#include "base/units.hpp"
#include "journal/json_fields.hpp"
#include "saved/crew.hpp"

namespace kanalyze::saved {
namespace {

using Magic = std::array<char, 16>;
constexpr Magic magic = std::to_array(
    {'K', 'A', 'N', 'A', 'L', 'Y', 'Z', 'E', '-', 'L', 'A', 'U', 'N', 'C', 'H', '\n'});

/// Numbers are little-endian, as on every host that CUDA runs on.
struct Header {
  Magic start = magic;
  std::uint32_t version = format_version, unused = 0;
  Frame index;  ///< It ends the file.
};

/// Leaves out entropy coding, which gains a tenth on floating-point data at a third of the speed.
constexpr int compression_level = -1;
/// More than any module, or the index of a terabyte.
constexpr std::uint64_t largest_frame_bytes = std::uint64_t{1} << 30U;

/// Runs `work` where a write past `ulimit -f` fails, and does not kill the program.
void without_signals(const std::function<void()>& work) {
  Crew crew;
  crew.start(1, [&](std::size_t, std::size_t) { work(); });
  crew.wait();
}

Error unwritable(int cause) {
  return Error(fmt::format("The file could not be written: {}.", std::strerror(cause)),
               exit_status::not_measured);
}

std::string quoted(const std::filesystem::path& path) {
  return "'" + printable(path.string()) + "'";
}

std::string what_else(std::string_view start) {
  if (start.starts_with("{")) return " It looks like JSON: 'kanalyze report' shows a report.";
  if (start.starts_with("\177ELF")) return " It is a program or its code, which goes after --with.";
  return "";
}

std::vector<const Frame*> frames_of(const Index& index) {
  std::vector<const Frame*> frames = {&index.arguments, &index.attributes, &index.cubin};
  if (index.source) frames.push_back(&*index.source);
  for (const Piece& piece : pieces_of(index)) {
    if (piece.chunk->data) frames.push_back(&*piece.chunk->data);
    if (piece.chunk->result) frames.push_back(&*piece.chunk->result);
  }
  return frames;
}

}  // namespace

std::uint64_t Index::memory_bytes() const {
  std::uint64_t total = 0;
  for (const Allocation& allocation : allocations) total += allocation.bytes;
  return total;
}

bool Index::has_results() const {
  return std::ranges::any_of(allocations, [](const Allocation& allocation) {
    return std::ranges::any_of(allocation.chunks, &Chunk::changed);
  });
}

std::vector<replay::Span> chunks_of(replay::Span span) {
  std::vector<replay::Span> chunks;
  for (std::size_t done = 0; done < span.bytes; done += chunk_bytes)
    chunks.push_back({span.address + done, std::min(chunk_bytes, span.bytes - done)});
  return chunks;
}

std::vector<Piece> pieces_of(const Index& index) {
  std::vector<Piece> pieces;
  for (std::size_t i = 0; i < index.allocations.size(); ++i) {
    const Allocation& allocation = index.allocations[i];
    const Chunk* chunk = allocation.chunks.data();
    for (const replay::Span span : chunks_of({allocation.address, allocation.bytes}))
      pieces.push_back({span, i, chunk++});
  }
  return pieces;
}

Writer::Writer(std::filesystem::path path)
    : path_(std::move(path)),
      file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)),
      end_(sizeof(Header)) {
  if (file_) return;
  if (errno == EEXIST) throw Error("Another process of the program saved its launch first.");
  throw unwritable(errno);
}

Writer::~Writer() {
  if (!finished_) unlink(path_.c_str());
}

void Writer::put(std::span<const std::byte> bytes, std::uint64_t offset) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)));
    if (count < 0) throw unwritable(errno);
    bytes = bytes.subspan(count);
    offset += count;
  }
}

Frame Writer::add(std::span<const std::byte> bytes, Workspace& workspace) {
  if (!workspace.compressor) {
    workspace.compressor.reset(ZSTD_createCCtx(), ZSTD_freeCCtx);
    if (!workspace.compressor) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(workspace.compressor.get(), ZSTD_c_compressionLevel, compression_level);
    ZSTD_CCtx_setParameter(workspace.compressor.get(), ZSTD_c_checksumFlag, 1);
  }
  auto& stored = workspace.stored;
  stored.resize(std::max(stored.size(), ZSTD_compressBound(bytes.size())));
  const std::size_t size = ZSTD_compress2(workspace.compressor.get(), stored.data(), stored.size(),
                                          bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0)
    throw Error(fmt::format("zstd failed: {}.", ZSTD_getErrorName(size)));
  const Frame frame{end_.fetch_add(size), size, bytes.size()};
  put({stored.data(), size}, frame.offset);
  return frame;
}

Frame Writer::add(std::span<const std::byte> bytes) {
  Frame frame;
  Workspace workspace;
  without_signals([&] { frame = add(bytes, workspace); });
  return frame;
}

void Writer::finish(const Index& index) {
  const std::string text = encode(index).dump(-1, ' ', false, Json::error_handler_t::replace);
  const Header header{.index = add(std::as_bytes(std::span(text)))};
  without_signals([&] { put(std::as_bytes(std::span(&header, 1)), 0); });
  finished_ = true;
}

Reader::Reader(std::filesystem::path path)
    : path_(std::move(path)), file_(open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  struct stat status{};
  if (!file_ || fstat(file_.get(), &status) != 0)
    throw Error(fmt::format("cannot read {}: {}.", quoted(path_), std::strerror(errno)));
  if (!S_ISREG(status.st_mode))
    throw Error(quoted(path_) + " is not a regular file. Name one that 'kanalyze save' wrote.");
  file_bytes_ = status.st_size;
  Header header;
  const std::size_t present = std::min<std::size_t>(file_bytes_, sizeof header);
  get(std::as_writable_bytes(std::span(&header, 1)).first(present), 0);
  if (file_bytes_ == 0 || header.start != magic) {
    throw Error(fmt::format("{} is {}not a saved launch.{} 'kanalyze save' writes one.",
                            quoted(path_), file_bytes_ == 0 ? "empty, and " : "",
                            what_else({header.start.data(), header.start.size()})));
  }
  if (header.version > format_version) {
    throw Error(
        fmt::format("{} has format version {}, which is newer than this release reads "
                    "({}). Upgrade kanalyze.",
                    quoted(path_), header.version, format_version));
  }
  const std::uint64_t whole_bytes = header.index.offset + header.index.stored_bytes;
  if (present < sizeof header || file_bytes_ < whole_bytes) {
    throw Error(fmt::format(
        "{} is cut short: it has {}{} bytes. Copy it again, or save the launch again.",
        quoted(path_), format_count(status.st_size),
        present < sizeof header ? "" : " of " + format_count(std::int64_t(whole_bytes))));
  }
  if (header.version == 0 || file_bytes_ > whole_bytes) throw damaged("its header does not fit it");
  try {
    decode(Json::parse(read(header.index)), index_);
  } catch (const Json::exception&) {
    throw damaged("its index cannot be read");
  }
  check_index();
}

void Reader::check_index() const {
  const auto require = [&](bool holds) {
    if (!holds) throw damaged("its index contradicts itself");
  };
  constexpr std::uint64_t address_limit = std::uint64_t{1} << 56U;
  std::uint64_t end = 0;
  for (const Allocation& allocation : index_.allocations) {
    require(allocation.address >= end && allocation.address < address_limit &&
            allocation.bytes > 0 && allocation.bytes < address_limit &&
            allocation.chunks.size() == (allocation.bytes + chunk_bytes - 1) / chunk_bytes);
    end = allocation.address + allocation.bytes;
  }
  for (const Piece& piece : pieces_of(index_)) {
    for (const auto& frame : {piece.chunk->data, piece.chunk->result})
      require(!frame || frame->bytes == piece.span.bytes);
  }
  for (const auto& [offset, bytes] : index_.parameters) {
    require(index_.packed ||
            (bytes <= index_.arguments.bytes && offset <= index_.arguments.bytes - bytes));
  }
  for (const Dim3& shape : {index_.grid, index_.block})
    require(std::ranges::min(shape) > 0 && std::ranges::max(shape) <= INT32_MAX);
}

Error Reader::damaged(std::string_view how) const {
  return Error(fmt::format("{} is damaged: {}. Copy it again, or save the launch again.",
                           quoted(path_), how));
}

void Reader::get(std::span<std::byte> bytes, std::uint64_t offset) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pread(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)));
    if (count < 0)
      throw Error(fmt::format("cannot read {}: {}.", quoted(path_), std::strerror(errno)));
    if (count == 0) throw damaged("it ends too early");
    bytes = bytes.subspan(count);
    offset += count;
  }
}

void Reader::read(const std::optional<Frame>& frame, std::span<std::byte> to,
                  Workspace& workspace) const {
  if (!frame) {
    std::memset(to.data(), 0, to.size());
    return;
  }
  if (frame->stored_bytes > file_bytes_ || frame->offset > file_bytes_ - frame->stored_bytes)
    throw damaged("a part lies beyond its end");
  if (!workspace.expander) workspace.expander.reset(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!workspace.expander) throw std::bad_alloc();
  workspace.stored.resize(std::max<std::size_t>(workspace.stored.size(), frame->stored_bytes));
  get({workspace.stored.data(), frame->stored_bytes}, frame->offset);
  if (ZSTD_decompressDCtx(workspace.expander.get(), to.data(), to.size(), workspace.stored.data(),
                          frame->stored_bytes) != to.size()) {
    throw damaged(fmt::format("the checksum of its part at byte {} is wrong", frame->offset));
  }
}

std::string Reader::read(const Frame& frame) const {
  if (frame.bytes > largest_frame_bytes) throw damaged("a part has an impossible size");
  std::string bytes(frame.bytes, '\0');
  Workspace workspace;
  read(frame, std::as_writable_bytes(std::span(bytes)), workspace);
  return bytes;
}

void Reader::verify() const {
  const auto frames = frames_of(index_);
  std::array<Workspace, Crew::most_workers> workspaces;
  std::array<std::vector<std::byte>, Crew::most_workers> buffers;
  Crew crew;
  crew.start(frames.size(), [&](std::size_t item, std::size_t worker) {
    const Frame& frame = *frames[item];
    if (frame.bytes > chunk_bytes) {
      [[maybe_unused]] const std::string whole = read(frame);
      return;
    }
    buffers[worker].resize(chunk_bytes);
    read(frame, {buffers[worker].data(), frame.bytes}, workspaces[worker]);
  });
  crew.wait();
}

}  // namespace kanalyze::saved
