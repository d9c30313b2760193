// One launch for each way in which a kernel can reach memory, to save and rerun.
//
//   saved_launches SCENARIO...
#include "kernels.cuh"
#include "sample.cuh"

namespace {

using sample::DeviceArray;

constexpr int count = 1 << 22;

void fill(float* values, int length, cudaStream_t stream = nullptr) {
  count_up<<<sample::blocks_for(length, 256), 256, 0, stream>>>(values, length);
}

void print_checksum(const float* values, std::size_t length) {
  CHECK(cudaDeviceSynchronize());
  sample::Checksum checksum;
  checksum.add(sample::download(values, length));
  sample::print("checksum", checksum.text());
}

void nested() {
  constexpr int height = 32;
  const DeviceArray<float> unrelated(1 << 26), sums(height);
  std::vector<Row> rows(height);
  for (int i = 0; i < height; ++i) {
    rows[i].length = 1000 * (i + 1);
    CHECK(cudaMalloc(&rows[i].values, rows[i].length * sizeof(float)));
    fill(rows[i].values, rows[i].length);
  }
  const DeviceArray<Row> on_device(height);
  const DeviceArray<Table> table(1);
  const Table content{on_device.data(), sums.data()};
  CHECK(cudaMemcpy(on_device.data(), rows.data(), on_device.bytes(), cudaMemcpyDefault));
  CHECK(cudaMemcpy(table.data(), &content, sizeof content, cudaMemcpyDefault));
  sum_rows<<<1, height>>>(table.data());
  print_checksum(sums.data(), height);
}

void variables() {
  const DeviceArray<float> values(64);
  const float factor = 2.5F;
  float* offsets = nullptr;
  CHECK(cudaMemcpyToSymbol(set_by_program, &factor, sizeof factor));
  CHECK(cudaGetSymbolAddress(reinterpret_cast<void**>(&offsets), passed_by_address));
  fill(offsets, 4);
  for (int i = 0; i < 2; ++i) use_variables<<<1, 32>>>(values.data() + 32 * i, offsets);
  print_checksum(values.data(), values.size());
}

/// Blocks of one warp are too small to fill an SM.
void divide_in(float* values, int length) {
  fill(values, length);
  divide<<<sample::blocks_for(length, 32), 32>>>(values, 3.0F, length);
  print_checksum(values, length);
}

void plain() { divide_in(DeviceArray<float>(count).data(), count); }

void tiny() { divide_in(DeviceArray<float>(64).data(), 64); }

void pinned() {
  float* values = nullptr;
  CHECK(cudaMallocHost(&values, 1 << 16));
  divide_in(values, 1 << 14);
}

void pool() {
  float* values = nullptr;
  CHECK(cudaMallocAsync(&values, count * sizeof(float), nullptr));
  divide_in(values, count);
}

void graph() {
  const DeviceArray<float> values(count);
  const sample::Stream stream;
  const cudaGraphExec_t runnable = sample::capture_graph(stream, [&] {
    fill(values.data(), count, stream);
    for (const float divisor : {3.0F, 5.0F, 7.0F})
      divide<<<count / 256, 256, 0, stream>>>(values.data(), divisor, count);
  });
  CHECK(cudaGraphLaunch(runnable, stream));
  print_checksum(values.data(), count);
}

void atomics() {
  const DeviceArray<float> values(count), sums(256);
  fill(values.data(), count);
  add_up<<<count / 256, 256>>>(values.data(), sums.data());
  CHECK(cudaDeviceSynchronize());
}

void disguised() {
  const DeviceArray<float> values(32);
  write_disguised<<<1, 32>>>(~reinterpret_cast<std::uintptr_t>(values.data()));
  print_checksum(values.data(), values.size());
}

void heap() {
  const DeviceArray<void*> pointer(1);
  use_heap<<<1, 1>>>(pointer.data());
  CHECK(cudaDeviceSynchronize());
}

void texture() {
  const DeviceArray<float> texels(32), values(32);
  cudaResourceDesc resource{.resType = cudaResourceTypeLinear};
  resource.res.linear = {texels.data(), cudaCreateChannelDesc<float>(), texels.bytes()};
  const cudaTextureDesc description{};
  cudaTextureObject_t handle = 0;
  CHECK(cudaCreateTextureObject(&handle, &resource, &description, nullptr));
  read_texture<<<1, 32>>>(handle, values.data());
  print_checksum(values.data(), values.size());
}

}  // namespace

int main(int argc, char** argv) {
  return sample::run_scenarios(argc, argv,
                               {{"nested", nested},
                                {"variables", variables},
                                {"plain", plain},
                                {"tiny", tiny},
                                {"pinned", pinned},
                                {"pool", pool},
                                {"graph", graph},
                                {"atomics", atomics},
                                {"disguised", disguised},
                                {"heap", heap},
                                {"texture", texture}});
}
