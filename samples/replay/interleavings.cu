// Launches among streams, threads and copies. See tracked.cuh for the output.
//
//   interleavings [--fill-card] SCENARIO...
#include <barrier>
#include <chrono>
#include <thread>

#include "ballast.cuh"
#include "tracked.cuh"

using namespace sample;

struct OwnStream;
struct PassedOn;
struct FirstThread;
struct SecondThread;
struct ThirdThread;
struct FourthThread;
struct BesideWriter;
struct SharingPages;
struct AfterCopy;
struct AfterShapedCopy;

/// Page-locked host words, which start as zeros.
class PinnedWords {
 public:
  explicit PinnedWords(std::size_t count = word_count) {
    CHECK(cudaMallocHost(&data_, count * sizeof(Word)));
    std::fill_n(data_, count, 0);
  }
  PinnedWords(const PinnedWords&) = delete;
  PinnedWords& operator=(const PinnedWords&) = delete;
  ~PinnedWords() { cudaFreeHost(data_); }

  [[nodiscard]] Word* data() const { return data_; }

 private:
  Word* data_ = nullptr;
};

void copy_async(Word* target, const Word* source, cudaStream_t stream) {
  CHECK(cudaMemcpyAsync(target, source, word_bytes, cudaMemcpyDefault, stream));
}

// Streams and threads --------------------------------------------------------------------------

/// Each stream has words of its own, and events pass one more array from stream to stream.
void streams() {
  const Stream lanes[3];
  Tracked own[] = {Tracked("stream_0"), Tracked("stream_1"), Tracked("stream_2")};
  Tracked baton("stream_baton");
  cudaEvent_t done;
  CHECK(cudaEventCreateWithFlags(&done, cudaEventDisableTiming));
  for (int turn = 0; turn < 6; ++turn) {
    const Stream& lane = lanes[turn % 3];
    own[turn % 3].update<OwnStream>(lane);
    if (turn > 0) CHECK(cudaStreamWaitEvent(lane, done));
    baton.update<PassedOn>(lane);
    CHECK(cudaEventRecord(done, lane));
  }
  for (const Tracked& words : own) words.verify();
  baton.verify();
}

template <class Tag>
void work_in_thread(Tracked& words, std::barrier<>& start) {
  CHECK(cudaSetDevice(0));
  start.arrive_and_wait();
  for (int round = 0; round < 6; ++round) {
    words.update<Tag>(cudaStreamPerThread);
    if (round % 2 == 0) continue;
    std::vector<Word> seen(word_count);
    copy_async(seen.data(), words.data(), cudaStreamPerThread);
    CHECK(cudaStreamSynchronize(cudaStreamPerThread));
    words.model.verify(seen);
    // One thread forces a replay while the others are still at work.
    if (std::is_same_v<Tag, FirstThread> && round == 1) end_window();
  }
}

void threads() {
  Tracked words[] = {Tracked("thread_0"), Tracked("thread_1"), Tracked("thread_2"),
                     Tracked("thread_3")};
  std::barrier start(4);
  std::thread workers[] = {std::thread([&] { work_in_thread<FirstThread>(words[0], start); }),
                           std::thread([&] { work_in_thread<SecondThread>(words[1], start); }),
                           std::thread([&] { work_in_thread<ThirdThread>(words[2], start); }),
                           std::thread([&] { work_in_thread<FourthThread>(words[3], start); })};
  for (std::thread& worker : workers) worker.join();
  for (const Tracked& result : words) result.verify();
}

/// Runs `work` while a thread keeps counting up in `counters`, and checks that no count was undone.
template <class Work>
void beside_a_writer(volatile Word* counters, Work work) {
  std::atomic<bool> stop = false;
  Word sweeps = 0;
  std::thread writer([&] {
    for (; !stop; ++sweeps) {
      for (std::size_t i = 0; i < word_count; ++i) counters[i] = counters[i] + 1;
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  });
  work();
  end_window();
  stop = true;
  writer.join();
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < word_count; ++i) wrong += counters[i] != sweeps;
  expect(wrong == 0, std::to_string(wrong) + " words lost writes of a host thread");
}

/// As a data loader does: one pinned buffer is sent and refilled while a thread fills another.
void pinned_writer() {
  const PinnedWords counters, staging;
  const Stream stream;
  Tracked words("pinned_writer");
  beside_a_writer(counters.data(), [&] {
    for (const char* batch : {"first", "second", "third"}) {
      words.model.words = Model(batch).words;
      std::copy_n(words.model.words.begin(), word_count, staging.data());
      copy_async(words.data(), staging.data(), stream);
      words.update<BesideWriter>(stream);
      CHECK(cudaStreamSynchronize(stream));
    }
    std::fill_n(staging.data(), word_count, 7);
  });
  expect(std::count(staging.data(), staging.data() + word_count, 7) == word_count,
         "a pinned buffer went back to an earlier content");
  words.verify();
}

/// A kernel updates one half of a pinned allocation while a thread writes the other half.
void pinned_neighbour() {
  const PinnedWords halves(2 * word_count);
  Model model("pinned_neighbour");
  model.upload(halves.data());
  beside_a_writer(halves.data() + word_count,
                  [&] { launch_update<SharingPages>(model, halves.data()); });
  model.verify(halves.data());
}

// Copies ---------------------------------------------------------------------------------------

void copies() {
  const PinnedWords pinned;
  const Stream stream;
  Tracked first("copies_first"), second("copies_second");
  first.update<AfterCopy>(stream);

  // A pageable source may be overwritten as soon as the call returns.
  std::vector<Word> pageable = second.model.words = Model("pageable").words;
  copy_async(second.data(), pageable.data(), stream);
  std::fill(pageable.begin(), pageable.end(), 0);
  second.update<AfterCopy>(stream);

  // This pinned source is filled by the stream itself, after the call that sends it.
  copy_async(pinned.data(), first.data(), stream);
  copy_async(second.data(), pinned.data(), stream);
  second.model.words = first.model.words;
  second.update<AfterCopy>(stream);
  CHECK(cudaStreamSynchronize(stream));
  std::fill_n(pinned.data(), word_count, 7);

  copy_async(first.data(), second.data(), stream);
  first.model.words = second.model.words;
  CHECK(cudaMemsetAsync(first.data(), 0xee, word_bytes / 2, stream));
  std::fill_n(first.model.words.begin(), word_count / 2, 0xeeeeeeee);
  first.update<AfterCopy>(stream);

  end_window();
  expect(std::count(pinned.data(), pinned.data() + word_count, 7) == word_count,
         "a copy to the host was repeated");
  first.verify();
  second.verify();
}

// The words as a box of 16 slices of 32 rows of 128.
constexpr std::size_t box_row = 128, box_rows = 32, box_pitch = box_row * sizeof(Word);

/// Calls `visit` with the index of each word in a corner of the box.
template <class Visit>
void for_corner(std::size_t width, std::size_t rows, std::size_t slices, Visit visit) {
  for (std::size_t slice = 0; slice < slices; ++slice) {
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t x = 0; x < width; ++x) visit((slice * box_rows + row) * box_row + x);
    }
  }
}

cudaPitchedPtr box_at(Word* words) { return {words, box_pitch, box_pitch, box_rows}; }

/// Copies a corner of one box to an offset of (1 slice, 2 rows, 3 words) in the other.
void copy_corner(Tracked& target, Word* source, const std::vector<Word>& source_words) {
  cudaMemcpy3DParms copy{};
  copy.srcPtr = box_at(source);
  copy.dstPtr = box_at(target.data());
  copy.dstPos = {3 * sizeof(Word), 2, 1};
  copy.extent = {100 * sizeof(Word), 20, 10};
  copy.kind = cudaMemcpyDefault;
  CHECK(cudaMemcpy3D(&copy));
  constexpr std::size_t offset = (box_rows + 2) * box_row + 3;
  for_corner(100, 20, 10, [&](std::size_t i) { target.model.words[i + offset] = source_words[i]; });
}

void shaped_copies() {
  Tracked box("shaped_copies"), other("shaped_source");
  std::vector<Word>& model = box.model.words;
  std::vector<Word> host = Model("host").words;
  box.update<AfterShapedCopy>();

  CHECK(cudaMemcpy2D(box.data(), box_pitch, host.data(), box_pitch, 50 * sizeof(Word), 300,
                     cudaMemcpyHostToDevice));
  for_corner(50, 300, 1, [&](std::size_t i) { model[i] = host[i]; });
  box.update<AfterShapedCopy>();

  CHECK(cudaMemset2D(box.data(), box_pitch, 0xcc, 30 * sizeof(Word), 200));
  for_corner(30, 200, 1, [&](std::size_t i) { model[i] = 0xcccccccc; });
  box.update<AfterShapedCopy>();

  copy_corner(box, host.data(), host);
  box.update<AfterShapedCopy>();
  copy_corner(box, other.data(), other.model.words);
  box.update<AfterShapedCopy>();

  CHECK(cudaMemset3D(box_at(box.data()), 0xdd, {40 * sizeof(Word), 9, 12}));
  for_corner(40, 9, 12, [&](std::size_t i) { model[i] = 0xdddddddd; });
  box.update<AfterShapedCopy>();

  std::fill(host.begin(), host.end(), 0);
  box.verify();
  other.verify();
}

int main(int argc, char** argv) {
  return run_scenarios_with_ballast(argc, argv,
                                    {{"streams", streams},
                                     {"threads", threads},
                                     {"pinned_writer", pinned_writer},
                                     {"pinned_neighbour", pinned_neighbour},
                                     {"copies", copies},
                                     {"shaped_copies", shaped_copies}});
}
