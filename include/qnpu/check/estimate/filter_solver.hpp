// Recovers the weights of one filter. An output channel is linear in its window, and each code
// bounds its sum to an interval. A few wrong weights are found one by one, which needs few
// elements; many at once need about twice as many elements as the filter has weights.
#pragma once

#include <map>
#include <optional>

#include "qnpu/check/estimate/least_squares.hpp"
#include "qnpu/check/estimate/sample.hpp"

namespace qnpu::detail::estimate {

/// What else may be wrong while the weights are solved for.
struct Leeway {
  /// The bias, the zero point, the factor or the clamp.
  bool in_stage = false;
  /// The padding, so that only windows inside the image count.
  bool in_padding = false;
};

class FilterSolver {
 public:
  /// `work` is a budget of multiplications, which it draws on.
  FilterSolver(const Sums& sums, const List<Term>& terms, const Observed& observed, Index filter,
               Leeway leeway, double& work)
      : products_(*sums.products),
        channel_(sums.stage->channels[filter]),
        filter_(filter),
        leeway_(leeway),
        work_(work),
        depth_(products_.depth()) {
    List<Index> sources;
    for (Index pixel = 0; pixel < products_.pixels(); ++pixel) {
      const Cell cell = products_.cell(pixel, filter);
      const Index position = products_.position(cell);
      const Reading& reading = observed.elements[position];
      if (!reading.is_lost() && (!leeway.in_padding || products_.taps(cell, sources))) {
        all_.push_back({pixel, terms[position].sum, reading});
        seen_ = including(seen_, reading.code);
      }
    }
    work_ -= 20 * real(products_.pixels());
  }

  /// What must be added to each weight. `factor` is the stage's, as far as other filters have shown
  /// it, and this one may set it.
  std::optional<Codes> run(double& factor) {
    const auto all_agree = [&](auto sum_of) {
      return std::all_of(all_.begin(), all_.end(), [&](const Row& row) {
        return row.reading.agrees(channel_.code(sum_of(row)));
      });
    };
    if (all_agree([](const Row& row) { return row.sum; })) {
      return Codes::filled(depth_);
    }
    const auto is_clamped = [&](const Row& row) {
      return row.reading.agrees(seen_.clamp(channel_.unclamped(row.sum)));
    };
    if (leeway_.in_stage && seen_.low < seen_.high &&
        std::all_of(all_.begin(), all_.end(), is_clamped)) {
      return Codes::filled(depth_);
    }
    for (const std::int32_t times : {0, -1}) {
      if (all_agree([times](const Row& row) { return times * row.sum; })) {
        Codes change = products_.filter(filter_);
        std::transform(change.begin(), change.end(), change.begin(),
                       [times](std::int32_t weight) { return (times - 1) * weight; });
        return change;
      }
    }
    if (!channel_.adds_real_bias && channel_.params.multiplier.mantissa <= 0) {
      return std::nullopt;
    }
    gather(768);
    // With its stage in doubt, a filter that shows next to nothing is taken as it was given.
    if (leeway_.in_stage && closed_ < 12) {
      return Codes::filled(depth_);
    }
    std::optional<Codes> change = as_other_filter();
    change = change ? change : pursue(factor);
    if (!change && all_.count() >= 2 * depth_) {
      gather(larger<Index>(4096, 8 * depth_));
      is_too_clamped_ = closed_ < 4 * depth_;
      change = closed_ >= 2 * depth_ ? solve_all(factor) : std::nullopt;
    }
    return change;
  }

  /// The layer is large enough, but this filter shows too little of it.
  bool is_too_clamped() const { return is_too_clamped_; }

  /// What must be added beyond that, where whole numbers could not be found. Otherwise it is empty.
  const List<double>& fractions() const { return fractions_; }

 private:
  struct Row {
    Index pixel = 0;
    Index sum = 0;
    Reading reading;
    /// The sums that give its code.
    double low = 0;
    double high = 0;

    bool is_closed() const { return high - low < open_end; }
  };

  static constexpr double open_end = 1e35;

  /// The least sum whose code is at least this.
  double threshold(Index code) {
    const auto [found, is_new] = thresholds_.try_emplace(code);
    for (Index low = -power_of_two(44), high = -low; is_new && low < high;
         found->second = real(low)) {
      const Index middle = low + (high - low) / 2;
      channel_.unclamped(middle) >= code ? high = middle : low = middle + 1;
    }
    return found->second;
  }

  /// Rows from all over, and some of the wrong ones in case those are rare.
  void gather(Index most) {
    List<Row> wrong;
    std::copy_if(all_.begin(), all_.end(), std::back_inserter(wrong),
                 [&](const Row& row) { return !row.reading.agrees(channel_.code(row.sum)); });
    rows_ = sample_of(all_, most);
    for (const Row& row : sample_of(wrong, rows_.count() < all_.count() ? 32 : 0)) {
      rows_.push_back(row);
    }
    const Bounds bounds = leeway_.in_stage ? seen_ : channel_.output.bounds;
    windows_.clear();
    means_ = List<double>::filled(depth_);
    closed_ = 0;
    List<Index> sources;
    Codes values;
    for (Row& row : rows_) {
      const Index hidden = row.reading.hidden;
      const Index least = row.reading.code - (row.reading.code & hidden);
      row.low = least <= bounds.low || hidden > 255 ? -open_end : threshold(least);
      row.high = least + hidden >= bounds.high || hidden > 255 ? open_end
                                                               : threshold(least + hidden + 1) - 1;
      products_.taps(products_.cell(row.pixel, filter_), sources);
      products_.window(sources, products_.group_of(filter_), values);
      windows_.insert(windows_.end(), values.begin(), values.end());
      closed_ += row.is_closed() ? 1 : 0;
      for (Index i = 0; leeway_.in_stage && row.is_closed() && i < depth_; ++i) {
        means_[i] += (values[i] - means_[i]) / real(closed_);
      }
    }
    work_ -= 4 * real(windows_.count());
  }

  double value(Index row, Index column) const {
    return windows_[row * depth_ + column] - means_[column];
  }
  double step() const { return 1 / channel_.params.multiplier.value(); }

  /// The chosen weights' changes come first. A stage in doubt adds an offset, in 256ths of a step,
  /// and with `frees_factor` a share of the given sum.
  Inequalities system_of(const List<Index>& columns, double factor, bool frees_factor) {
    Inequalities system;
    system.favours_ends = !rows_.empty() && rows_[0].reading.hidden > 1;
    const double slack = !leeway_.in_stage ? 0 : (factor == 1 ? 0.02 : 0.08) * step();
    for (Index i = 0; i < rows_.count(); ++i) {
      for (const Index column : columns) {
        system.rows.push_back(value(i, column));
      }
      if (leeway_.in_stage) {
        system.rows.push_back(step() / 256);
      }
      if (frees_factor) {
        system.rows.push_back(real(rows_[i].sum) / 16);
      }
      system.low.push_back((rows_[i].low - slack) / factor - real(rows_[i].sum));
      system.high.push_back((rows_[i].high + slack) / factor - real(rows_[i].sum));
    }
    const double unknowns = real(columns.count() + 2);
    work_ -= real(rows_.count()) * unknowns * (unknowns / 4 + 40);
    return system;
  }

  std::optional<Codes> solve(const List<Index>& columns, double factor, bool is_dense = false) {
    if (work_ < real(rows_.count()) * real(columns.count()) * real(columns.count()) / 4) {
      return std::nullopt;
    }
    const bool takes_reals = is_dense && !leeway_.in_stage && rows_.count() >= all_.count();
    const Solution solution =
        solve_inequalities(system_of(columns, factor, false),
                           takes_reals ? Wanted::integers_or_reals : Wanted::integers);
    last_fit_ = solution.is_near ? solution.unknowns : std::vector<double>();
    const bool is_solved = solution.is_exact || solution.is_feasible;
    work_ -= solution.is_feasible ? 10 * std::pow(real(depth_), 3) : 0;
    Codes change = Codes::filled(depth_);
    for (Index i = 0; i < columns.count(); ++i) {
      const double own = solution.unknowns[static_cast<std::size_t>(i)];
      if (!is_solved || std::abs(own) > 511) {
        return std::nullopt;
      }
      change[columns[i]] = static_cast<std::int32_t>(std::round(own));
      if (solution.is_feasible) {
        fractions_.push_back(own - std::round(own));
      }
    }
    return is_solved ? std::optional(change) : std::nullopt;
  }

  std::optional<Codes> solve_all(double factor) {
    List<Index> every = List<Index>::filled(depth_);
    std::iota(every.begin(), every.end(), 0);
    last_fit_.clear();
    std::optional<Codes> change = solve(every, factor, /*is_dense=*/true);
    if (change || !leeway_.in_stage || last_fit_.empty()) {
      return change;
    }
    // Weights that are only reordered keep their length, which then tells the factor.
    const Codes given = products_.filter(filter_);
    double squares[2] = {1e-9, 1e-9};
    for (Index i = 0; i < depth_; ++i) {
      squares[0] += std::pow(given[i], 2);
      squares[1] += std::pow(given[i] + last_fit_[static_cast<std::size_t>(i)], 2);
    }
    return solve(every, factor * std::sqrt(squares[1] / squares[0]), /*is_dense=*/true);
  }

  Index sum_with(const Codes& weights, Index row) const {
    return std::inner_product(weights.begin(), weights.end(), &windows_[row * depth_], Index{0});
  }

  bool gives_codes(const Codes& weights) const {
    Index row = 0;
    while (row < rows_.count() &&
           rows_[row].reading.agrees(channel_.code(sum_with(weights, row)))) {
      ++row;
    }
    return row == rows_.count();
  }

  /// Whether the codes lie on a line over these weights' sums, as they would under any stage.
  bool gives_line(const Codes& weights) {
    Line line;
    for (Index row = 0; row < rows_.count() && line.count() < 16; ++row) {
      if (rows_[row].is_closed()) {
        line.add(real(sum_with(weights, row)), rows_[row].reading.code);
      }
    }
    work_ -= line.count() * real(depth_);
    return line.correlation() > 0.998;
  }

  /// Whether the weights of a filter nearby give the codes.
  std::optional<Codes> as_other_filter() {
    constexpr Index reach = 64;
    for (Index other = larger<Index>(filter_ - reach, 0);
         closed_ >= 6 && other < smaller(filter_ + reach + 1, products_.filters()); ++other) {
      Codes weights = products_.filter(other);
      work_ -= 10 * real(depth_);
      if (leeway_.in_stage ? other != filter_ && gives_line(weights) : gives_codes(weights)) {
        const Codes given = products_.filter(filter_);
        std::transform(weights.begin(), weights.end(), given.begin(), weights.begin(),
                       std::minus<>());
        return weights;
      }
    }
    return std::nullopt;
  }

  /// Orthogonal matching pursuit: adds the weight that best explains what is left, and fits again.
  std::optional<Codes> pursue(double& found_factor) {
    constexpr Index most_weights = 12;
    List<Index> columns;
    double last_squares = open_end;
    while (closed_ >= 6 * (columns.count() + 1) + (leeway_.in_stage ? 6 : 0) && work_ > 0) {
      const bool is_fitted = leeway_.in_stage || !columns.empty();
      const Inequalities system = system_of(columns, 1, leeway_.in_stage);
      const std::vector<double> fit =
          is_fitted ? solve_inequalities(system, Wanted::fit).unknowns : std::vector<double>();
      double factor = leeway_.in_stage ? 1 + fit.back() / 16 : 1;
      factor = std::abs(factor - 1) < 0.004 ? 1 : factor;
      if (auto change = is_fitted && factor > 0.01 ? solve(columns, factor) : std::nullopt) {
        found_factor = factor;
        return change;
      }
      List<double> residuals;
      List<double> excesses;
      double squares = 0;
      for (std::size_t i = 0; i < system.low.size(); ++i) {
        const double sum =
            std::inner_product(fit.begin(), fit.end(), system.rows.data() + i * fit.size(), 0.0);
        const bool is_closed = system.high[i] - system.low[i] < open_end;
        excesses.push_back(clamped(sum, system.low[i], system.high[i]) - sum);
        residuals.push_back(is_closed ? (system.low[i] + system.high[i]) / 2 - sum : 0);
        squares += excesses.back() * excesses.back();
      }
      if (columns.count() == smaller(most_weights, depth_) ||
          (columns.count() > 1 && squares > 0.93 * last_squares)) {
        break;
      }
      last_squares = squares;
      // Where few rows are violated, the rounding errors of the others would drown them.
      const bool is_slight =
          3 * std::count(excesses.begin(), excesses.end(), 0.0) > 2 * excesses.count();
      columns.push_back(best_column(is_slight ? excesses : residuals, columns));
    }
    return std::nullopt;
  }

  Index best_column(const List<double>& residuals, const List<Index>& taken) {
    List<double> products = List<double>::filled(depth_);
    List<double> squares = List<double>::filled(depth_, 1e-9);
    for (Index row = 0; row < rows_.count(); ++row) {
      for (Index i = 0; rows_[row].is_closed() && i < depth_; ++i) {
        products[i] += value(row, i) * residuals[row];
        squares[i] += value(row, i) * value(row, i);
      }
    }
    work_ -= 4 * real(windows_.count());
    for (Index i = 0; i < depth_; ++i) {
      products[i] = std::count(taken.begin(), taken.end(), i) > 0
                        ? -1
                        : products[i] * products[i] / squares[i];
    }
    return std::max_element(products.begin(), products.end()) - products.begin();
  }

  const Products& products_;
  const Channel& channel_;
  Index filter_;
  Leeway leeway_;
  double& work_;
  Index depth_;
  List<Row> all_;
  Bounds seen_ = no_extremes;
  std::map<Index, double> thresholds_;
  /// The rows in use, how many of them have both ends, and their windows.
  List<Row> rows_;
  Index closed_ = 0;
  Codes windows_;
  List<double> means_;
  List<double> fractions_;
  /// The last solution, if it came near.
  std::vector<double> last_fit_;
  bool is_too_clamped_ = false;
};

}  // namespace qnpu::detail::estimate
