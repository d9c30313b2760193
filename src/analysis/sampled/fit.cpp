#include "analysis/sampled/fit.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

namespace kanalyze::analysis {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using Signals = Eigen::Matrix<double, 1, fitted_signals>;

// What is assumed before any sample, in points, for a grid that fills the GPU: a rate is anywhere
// in its range, and the parts of a launch differ. This decides nothing that samples can tell, and
// gives what they cannot tell a bound so wide that it is not shown.
constexpr double prior_pct = 20, prior_spread = 40, prior_unevenness = 30;
// The misfit of one sample for which that assumption is weighed.
constexpr double usual_misfit = 4;
// The same misfit recurs in every step of a program, so this much of it does not average out.
constexpr double recurring = 0.25;
// Launches of one group differ by about this much, which matters when few were seen.
constexpr double launches_differ = 0.03;
constexpr double least_error_points = 0.3, least_relative_error = 0.015;
constexpr std::size_t most_columns = 1000;

/// The unknowns of one work: its rate in each part of a launch. A launch starts and ends at lower
/// rates, which would otherwise be charged to its neighbours.
struct Parts {
  Eigen::Index first = 0;
  std::vector<double> bounds = {0, 1};
  [[nodiscard]] Eigen::Index size() const { return std::ssize(bounds) - 1; }
};

std::vector<double> part_bounds(double duration_ns, double finest_ns) {
  const double edge = finest_ns / duration_ns;
  if (edge > 2) return {0, 1};
  // Blocks start, and the last ones end, within about this time.
  const double ramp = 3000 / duration_ns;
  if (ramp > 0.25) return {0, 0.25, 0.75, 1};
  if (edge > 0.25) return {0, ramp, 0.5, 1 - ramp, 1};
  if (edge > 0.1) return {0, edge, 1 - edge, 1};
  if (edge > 0.04) return {0, edge, 3 * edge, 0.5, 1 - 3 * edge, 1 - edge, 1};
  return {0, edge, 0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 1 - edge, 1};
}

struct Term {
  Eigen::Index index;
  double share;
};

void add_term(std::vector<Term>& terms, Eigen::Index index, double share) {
  const auto found = std::ranges::find(terms, index, &Term::index);
  found == terms.end() ? terms.push_back({index, share}) : void(found->share += share);
}

/// One sample as an equation.
struct Row {
  std::vector<Term> columns, works;
  Signals pct;
  double weight = 1, duration_ns = 0;
  bool has_edge = false;  ///< A launch starts or ends in it.
};

/// How a work was seen.
struct Sight {
  double sampled_ns = 0, overlapped_ns = 0, finest_ns = INFINITY;
  double squares = 0;                ///< Of its shares of samples.
  Signals misfit = Signals::Zero();  ///< Squared, and weighted as `squares` is.
  /// The same two where a launch starts or ends. Only there can its work be taken for another's.
  double edge_squares = 0;
  Signals edge_misfit = Signals::Zero();
};

class Fit {
 public:
  Fit(const std::vector<Work>& works, const std::vector<Stretch>& stretches,
      const SampleHeader& header)
      : works_(works),
        stretches_(stretches),
        header_(header),
        parts_(works.size()),
        sights_(works.size()) {
    double finest_ns = INFINITY;
    for (const Stretch& stretch : stretches) {
      finest_ns = std::min<double>(finest_ns, stretch.samples.front().interval_ns);
    }
    // The works come by their time, so the first have most to gain from parts.
    for (std::size_t i = 0; i < works.size(); ++i) {
      parts_[i].first = columns_;
      if (columns_ + works.size() - i < most_columns && works[i].launches > 0) {
        parts_[i].bounds = part_bounds(works[i].mean_ns(), finest_ns);
      }
      columns_ += parts_[i].size();
    }
  }

  std::vector<Rates> solve() {
    MatrixXd prior = MatrixXd::Zero(columns_, columns_),
             means = MatrixXd::Zero(columns_, std::ssize(works_));
    VectorXd expected(columns_);
    for (std::size_t i = 0; i < works_.size(); ++i) {
      const Parts& parts = parts_[i];
      prior.block(parts.first, parts.first, parts.size(), parts.size()) = prior_of(i);
      expected.segment(parts.first, parts.size()).fill(prior_pct * works_[i].reach);
      for (Eigen::Index part = 0; part < parts.size(); ++part) {
        means(parts.first + part, static_cast<Eigen::Index>(i)) =
            parts.bounds[part + 1] - parts.bounds[part];
      }
    }
    MatrixXd normal = prior, right = (prior * expected).replicate(1, fitted_signals);
    for_each_row([&](const Row& row) {
      for (const Term& term : row.columns) {
        const double weighted = row.weight * term.share;
        for (const Term& other : row.columns)
          normal(other.index, term.index) += weighted * other.share;
        right.row(term.index) += weighted * row.pct;
      }
    });
    const Eigen::LLT<MatrixXd> factors(normal);
    MatrixXd rates = factors.solve(right);
    keep_in_range(normal, right, rates);
    observe(rates);

    const MatrixXd responses = factors.solve(means);
    std::vector<Rates> results(works_.size());
    for (Eigen::Index i = 0; i < std::ssize(works_); ++i) {
      const VectorXd response = responses.col(i);
      const double open = response.dot(prior * response);
      const double noise = std::max(0.0, response.dot(means.col(i)) - open);
      results[i] = bounded(i, means.col(i).transpose() * rates, open, noise);
    }
    return results;
  }

 private:
  /// The inverse of the assumed covariance, in units of the usual misfit.
  [[nodiscard]] MatrixXd prior_of(std::size_t work) const {
    const Eigen::Index size = parts_[work].size();
    const double own = std::pow(prior_unevenness * works_[work].reach / usual_misfit, 2);
    const double shared = std::pow(prior_spread * works_[work].reach / usual_misfit, 2);
    return (MatrixXd::Identity(size, size).array() -
            shared / (own + static_cast<double>(size) * shared)) /
           own;
  }

  template <class Visit>
  void for_each_row(const Visit& visit) const {
    Row row;
    for (const Stretch& stretch : stretches_) {
      stretch.for_each_sample([&](const CounterSample& sample, const std::vector<Piece>& pieces) {
        if (pieces.empty()) return;
        fill(row, sample, pieces);
        visit(row);
      });
    }
  }

  void fill(Row& row, const CounterSample& sample, const std::vector<Piece>& pieces) const {
    row.columns.clear();
    row.works.clear();
    row.duration_ns = sample.duration_ns();
    double inside_ns = INFINITY;
    for (const Piece& piece : pieces) {
      const auto length_ns = static_cast<double>(piece.end_ns - piece.start_ns);
      const double from = static_cast<double>(sample.start_ns - piece.start_ns) / length_ns;
      const double to = static_cast<double>(sample.end_ns - piece.start_ns) / length_ns;
      inside_ns = std::min(inside_ns, from >= 0 && to <= 1 ? length_ns : 0);
      const Parts& parts = parts_[piece.work];
      for (Eigen::Index part = 0; part < parts.size(); ++part) {
        const double overlap =
            std::min(to, parts.bounds[part + 1]) - std::max(from, parts.bounds[part]);
        if (overlap > 0) add_term(row.columns, parts.first + part, overlap / (to - from));
      }
      add_term(row.works, piece.work, (std::min(to, 1.0) - std::max(from, 0.0)) / (to - from));
    }
    row.has_edge = inside_ns == 0;
    // A burst must not outvote the coarse samples of the rest of a long kernel.
    constexpr double coarse_ns = 1e6;
    row.weight = row.duration_ns / std::max(row.duration_ns, std::min(inside_ns / 8, coarse_ns));
    for (std::size_t i = 0; i < fitted_signals; ++i) {
      const bool is_bytes = static_cast<Signal>(i) >= Signal::dram_read;
      row.pct[static_cast<Eigen::Index>(i)] =
          header_.collected[i] ? sample.values[i] * (is_bytes ? 100 / header_.dram_bytes_per_ns : 1)
                               : 0;
    }
  }

  /// Least squares within bounds, by coordinate descent from the free solution.
  static void keep_in_range(const MatrixXd& normal, const MatrixXd& right, MatrixXd& rates) {
    constexpr int most_sweeps = 200;
    rates = rates.cwiseMax(0).cwiseMin(100);
    MatrixXd gradient = right - normal * rates;
    for (Eigen::Index signal = 0; signal < rates.cols(); ++signal) {
      bool moving = true;
      for (int sweep = 0; moving && sweep < most_sweeps; ++sweep) {
        moving = false;
        for (Eigen::Index i = 0; i < rates.rows(); ++i) {
          double& rate = rates(i, signal);
          const double step =
              std::clamp(rate + gradient(i, signal) / normal(i, i), 0.0, 100.0) - rate;
          if (std::abs(step) < 0.002) continue;
          moving = true;
          rate += step;
          gradient.col(signal) -= step * normal.col(i);
        }
      }
    }
  }

  void observe(const MatrixXd& rates) {
    for_each_row([&](const Row& row) {
      Signals misfit = row.pct;
      for (const Term& term : row.columns) misfit -= term.share * rates.row(term.index);
      double busy = 0;
      for (const Term& term : row.works) busy += term.share;
      for (const Term& term : row.works) {
        Sight& sight = sights_[term.index];
        const double square = row.weight * term.share * term.share;
        sight.sampled_ns += term.share * row.duration_ns;
        if (busy > 1.25) sight.overlapped_ns += term.share * row.duration_ns;
        sight.finest_ns = std::min(sight.finest_ns, row.duration_ns);
        sight.squares += square;
        sight.misfit += square * misfit.cwiseAbs2();
        if (!row.has_edge) continue;
        sight.edge_squares += square;
        sight.edge_misfit += square * misfit.cwiseAbs2();
      }
    });
  }

  /// `open` and `noise` are the two parts of the variance, in units of a sample's squared misfit.
  [[nodiscard]] Rates bounded(std::size_t index, const Signals& pct, double open,
                              double noise) const {
    const Sight& sight = sights_[index];
    const Work& work = works_[index];
    Rates rates{.sampled_ns = sight.sampled_ns,
                .overlaps = sight.overlapped_ns > sight.sampled_ns / 2};
    if (sight.squares <= 0 || work.launches == 0) return rates;
    const double samples_a_launch = work.mean_ns() / sight.finest_ns;
    const double launches = sight.squares / (samples_a_launch * std::min(samples_a_launch, 1.0));
    const double unseen =
        std::max(0.0, 1 - sight.sampled_ns / work.total_ns) * work.mean_ns() / sight.sampled_ns;
    for (Eigen::Index i = 0; i < pct.size(); ++i) {
      // A few samples can be fitted exactly, so their misfit counts as the usual one at first.
      const double misfit = (sight.misfit[i] + std::pow(usual_misfit, 2)) / (sight.squares + 1);
      const double edge_misfit =
          (sight.edge_misfit[i] + std::pow(usual_misfit, 2)) / (sight.edge_squares + 1);
      const double variance = open * std::pow(usual_misfit, 2) +
                              noise * (misfit + edge_misfit * recurring * recurring * launches) +
                              unseen * std::pow(launches_differ * pct[i], 2);
      const double most = 100 * work.reach, value = std::min(pct[i], most);
      const double error =
          2 * std::sqrt(variance) + least_error_points + least_relative_error * value;
      rates.pct[i] = {value, std::min(error, std::max(value, most - value))};
    }
    return rates;
  }

  const std::vector<Work>& works_;
  const std::vector<Stretch>& stretches_;
  const SampleHeader& header_;
  std::vector<Parts> parts_;
  std::vector<Sight> sights_;
  Eigen::Index columns_ = 0;
};

}  // namespace

std::vector<Rates> fit_rates(const std::vector<Work>& works, const std::vector<Stretch>& stretches,
                             const SampleHeader& header) {
  return Fit(works, stretches, header).solve();
}

}  // namespace kanalyze::analysis
