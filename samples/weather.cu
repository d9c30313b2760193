// Billow clouds: a dense layer of air sliding under a light one, on a vertical slice.
//
// The compressible Euler equations in FP64, by first-order finite volumes with Rusanov fluxes. The
// slice has a floor and a lid and is periodic in x. Its halo columns pass through the host at every
// step, as they would between MPI ranks.
//
//   weather [NX NZ [STEPS]]
#include <cmath>

#include "sample.cuh"

constexpr int variables = 4;
enum Variable { density, momentum_x, momentum_z, energy };

constexpr double heat_ratio = 1.4;
// In cell widths. Signals travel at under 3, so the two Courant numbers add up to less than 0.6.
constexpr double time_step = 0.1;
constexpr unsigned block_size = 128;

struct Cell {
  double value[variables];
};

/// One plane for each variable. Columns -1 and nx are halos.
struct Field {
  double* data;
  int nx, nz;

  __device__ double& at(int variable, int x, int z) const {
    return data[(static_cast<std::size_t>(variable) * nz + z) * (nx + 2) + x + 1];
  }

  __device__ Cell cell(int x, int z) const {
    Cell result;
    for (int v = 0; v < variables; ++v) result.value[v] = at(v, x, z);
    return result;
  }

  /// Finds this thread's cell, if it has one.
  __device__ bool locate(int& x, int& z) const {
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    x = index % nx;
    z = index / nx;
    return z < nz;
  }
};

/// A cell's state with its own flux and fastest signal along one axis.
struct Side {
  Cell state, flux;
  double signal_speed;
};

template <Variable along>
__device__ Side side_of(const Cell& state) {
  const double* q = state.value;
  const double volume = 1 / q[density];
  const double velocity = q[along] * volume;
  const double kinetic =
      0.5 * volume * (q[momentum_x] * q[momentum_x] + q[momentum_z] * q[momentum_z]);
  const double pressure = (heat_ratio - 1) * (q[energy] - kinetic);

  Side side{state, {}, fabs(velocity) + sqrt(heat_ratio * pressure * volume)};
  for (int v = 0; v < variables; ++v) side.flux.value[v] = q[v] * velocity;
  side.flux.value[along] += pressure;
  side.flux.value[energy] += pressure * velocity;
  return side;
}

__device__ double face_flux(const Side& low, const Side& high, int v) {
  const double speed = fmax(low.signal_speed, high.signal_speed);
  return 0.5 * (low.flux.value[v] + high.flux.value[v] -
                speed * (high.state.value[v] - low.state.value[v]));
}

template <Variable along>
__device__ Cell net_inflow(const Cell& before, const Cell& here, const Cell& after) {
  const Side low = side_of<along>(before);
  const Side middle = side_of<along>(here);
  const Side high = side_of<along>(after);
  Cell inflow;
  for (int v = 0; v < variables; ++v) {
    inflow.value[v] = face_flux(low, middle, v) - face_flux(middle, high, v);
  }
  return inflow;
}

/// Beyond the floor and the lid lies the mirror image, so that nothing flows through them.
__device__ Cell cell_or_mirror(const Field& state, int x, int z) {
  const int inside = min(max(z, 0), state.nz - 1);
  Cell cell = state.cell(x, inside);
  if (inside != z) cell.value[momentum_z] = -cell.value[momentum_z];
  return cell;
}

__global__ void set_initial_state(Field state) {
  int x, z;
  if (!state.locate(x, z)) return;
  const double height = (z + 0.5) / state.nz - 0.5;
  const double layer = tanh(20 * height);
  const double rho = 1.5 - 0.5 * layer;
  const double u = 0.5 * layer;
  const double w = 0.05 * sinpi(4 * (x + 0.5) / state.nx) * exp(-50 * height * height);
  const double pressure = 2.5;
  state.at(density, x, z) = rho;
  state.at(momentum_x, x, z) = rho * u;
  state.at(momentum_z, x, z) = rho * w;
  state.at(energy, x, z) = pressure / (heat_ratio - 1) + 0.5 * rho * (u * u + w * w);
}

__global__ void pack_edges(Field state, double* west, double* east) {
  const int i = static_cast<int>(sample::thread_index());
  if (i >= variables * state.nz) return;
  west[i] = state.at(i / state.nz, 0, i % state.nz);
  east[i] = state.at(i / state.nz, state.nx - 1, i % state.nz);
}

__global__ void unpack_halos(Field state, const double* west, const double* east) {
  const int i = static_cast<int>(sample::thread_index());
  if (i >= variables * state.nz) return;
  state.at(i / state.nz, -1, i % state.nz) = west[i];
  state.at(i / state.nz, state.nx, i % state.nz) = east[i];
}

__global__ void compute_tendencies_x(Field state, Field tendencies) {
  int x, z;
  if (!state.locate(x, z)) return;
  const Cell inflow =
      net_inflow<momentum_x>(state.cell(x - 1, z), state.cell(x, z), state.cell(x + 1, z));
  for (int v = 0; v < variables; ++v) tendencies.at(v, x, z) = inflow.value[v];
}

__global__ void compute_tendencies_z(Field state, Field tendencies) {
  int x, z;
  if (!state.locate(x, z)) return;
  const Cell so_far = tendencies.cell(x, z);
  const Cell inflow = net_inflow<momentum_z>(cell_or_mirror(state, x, z - 1), state.cell(x, z),
                                             cell_or_mirror(state, x, z + 1));
  for (int v = 0; v < variables; ++v) tendencies.at(v, x, z) = so_far.value[v] + inflow.value[v];
}

__global__ void apply_tendencies(Field state, Field tendencies) {
  int x, z;
  if (!state.locate(x, z)) return;
  const Cell now = state.cell(x, z);
  const Cell change = tendencies.cell(x, z);
  for (int v = 0; v < variables; ++v) {
    state.at(v, x, z) = now.value[v] + time_step * change.value[v];
  }
}

class Solver {
 public:
  Solver(int nx, int nz)
      : state_memory_(std::size_t{variables} * (nx + 2) * nz),
        tendency_memory_(state_memory_.size()),
        west_(std::size_t{variables} * nz),
        east_(west_.size()),
        state_{state_memory_.data(), nx, nz},
        tendencies_{tendency_memory_.data(), nx, nz},
        grid_(sample::blocks_for(static_cast<std::size_t>(nx) * nz, block_size)) {
    set_initial_state<<<grid_, block_size>>>(state_);
    CHECK_LAUNCH();
  }

  void step() {
    exchange_halos();
    compute_tendencies_x<<<grid_, block_size>>>(state_, tendencies_);
    compute_tendencies_z<<<grid_, block_size>>>(state_, tendencies_);
    apply_tendencies<<<grid_, block_size>>>(state_, tendencies_);
    CHECK_LAUNCH();
  }

  /// Prints the checksum, and checks that mass was conserved.
  void report() const {
    constexpr std::size_t rows_at_once = 64;
    const std::size_t nz = state_.nz;
    const std::size_t width = state_.nx + 2;
    sample::Checksum checksum;
    double mass = 0;
    for (std::size_t first = 0; first < variables * nz; first += rows_at_once) {
      const std::size_t rows = std::min(rows_at_once, variables * nz - first);
      const auto values = sample::download(state_.data + first * width, rows * width);
      checksum.add(values);
      for (std::size_t row = 0; row < rows && first + row < nz; ++row) {
        for (std::size_t x = 1; x + 1 < width; ++x) mass += values[row * width + x];
      }
    }
    const double mean_density = mass / state_.nx / state_.nz;
    sample::print("mean_density", std::to_string(mean_density));
    sample::print("checksum", checksum.text());
    sample::expect(std::abs(mean_density - 1.5) < 1e-7, "mass was not conserved");
  }

 private:
  void exchange_halos() {
    const unsigned grid = sample::blocks_for(west_.size(), block_size);
    pack_edges<<<grid, block_size>>>(state_, west_.data(), east_.data());
    const auto from_west = west_.to_host();
    const auto from_east = east_.to_host();
    CHECK(cudaMemcpy(west_.data(), from_east.data(), west_.bytes(), cudaMemcpyHostToDevice));
    CHECK(cudaMemcpy(east_.data(), from_west.data(), east_.bytes(), cudaMemcpyHostToDevice));
    unpack_halos<<<grid, block_size>>>(state_, west_.data(), east_.data());
  }

  sample::DeviceArray<double> state_memory_, tendency_memory_, west_, east_;
  Field state_, tendencies_;
  unsigned grid_;
};

int main(int argc, char** argv) {
  if (argc == 2 || argc > 4) {
    std::fprintf(stderr, "usage: %s [NX NZ [STEPS]]\n", argv[0]);
    return 2;
  }
  const long nx = argc > 2 ? sample::positive_argument(argv[1]) : 2048;
  const long nz = argc > 2 ? sample::positive_argument(argv[2]) : 1024;
  const long steps = argc > 3 ? sample::positive_argument(argv[3]) : 20;
  if (nx * nz > (1L << 28)) {
    std::fprintf(stderr, "the grid may have at most 2^28 cells\n");
    return 2;
  }
  std::printf("weather: %ld x %ld cells, %ld steps\n", nx, nz, steps);
  Solver solver(static_cast<int>(nx), static_cast<int>(nz));
  for (long step = 0; step < steps; ++step) solver.step();
  solver.report();
  return sample::exit_status;
}
