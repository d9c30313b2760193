#include "report/view.hpp"

#include "kanalyze/error.hpp"
#include "report/html/html_view.hpp"
#include "report/html/page.hpp"
#include "report/markdown_view.hpp"
#include "report/survey/group_table.hpp"
#include "report/table_view.hpp"
#include "report/wording/outline.hpp"

namespace kanalyze::report {
namespace {

/// Up to here, JSON is written only once the whole input has proved sound.
constexpr std::size_t most_held_launches = 10'000;

}  // namespace

View::View(std::ostream& out, Format format, const TextStyle& style, std::optional<Rows> rows)
    : out_(out), format_(format), style_(style), rows_(rows), json_(out) {}

bool View::take(Launch& launch, const Report* head) {
  if (format_ == Format::csv) {
    if (rows_.value_or(Rows::launches) == Rows::launches) csv_.add(launch);
    return false;
  }
  if (format_ == Format::json) {
    if (head == nullptr || head->launches.size() <= most_held_launches) return true;
    json_.write_launches(*head);
    return false;
  }
  // The first launch stays whole: it tells the summary what the counter set left out.
  if (head != nullptr && head->launches.size() > 1) {
    strip_to_card(launch, head->options, style_.every_counter);
    if (format_ != Format::html) strip_to_hot_lines(launch);
  }
  return true;
}

void View::finish(const Report& report) {
  switch (format_) {
    case Format::text:
      write_introduction(out_, report, style_);
      return write_text(out_, report, style_);
    case Format::json:
      return json_.finish(report);
    case Format::csv:
      return finish_csv(report);
    case Format::markdown:
      return write_markdown(out_, report, style_);
    case Format::html:
      return write_html(out_, report, style_);
  }
}

void View::finish_csv(const Report& report) {
  const bool only_survey = report.survey && report.launches.empty() && csv_.empty();
  const bool only_samples = !report.survey && !report.sampling.empty();
  if (rows_ >= Rows::survey && rows_ != Rows::sampling && !report.survey) {
    throw Error("the report has no survey. Record one with kanalyze survey.");
  }
  switch (rows_.value_or(only_survey    ? Rows::survey
                         : only_samples ? Rows::sampling
                                        : Rows::launches)) {
    case Rows::launches:
      return csv_.finish(out_, report.launches);
    case Rows::kernels:
      return csv_.finish(out_, report.kernels);
    case Rows::unmeasured:
      return csv_.finish(out_, report.unmeasured);
    case Rows::survey:
      return csv_.finish(out_, report.survey->kernels);
    case Rows::groups:
      return csv_.finish(out_, report.survey->groups);
    case Rows::sampling:
      return csv_.finish(out_, report.sampling);
  }
}

void write_grouped(std::ostream& out, const Report& report, GroupBy by, Format format,
                   const TextStyle& style) {
  constexpr std::size_t most_rows = 40;
  if (format == Format::csv) return CsvRows().finish(out, regroup(groups_of(report), by, false));
  const Table table = group_table(report, by, most_rows, style.every_launch);
  if (format == Format::markdown) return write_markdown(out, table);
  if (format == Format::text) {
    write_introduction(out, report, style);
    return write_text(out, table, style);
  }
  begin_page(out, report_title(report));
  write_html(out, table);
  end_page(out);
}

}  // namespace kanalyze::report
