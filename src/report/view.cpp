#include "report/view.hpp"

#include "kanalyze/error.hpp"
#include "report/html/html_view.hpp"
#include "report/markdown_view.hpp"
#include "report/wording/card.hpp"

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
  switch (rows_.value_or(only_survey ? Rows::survey : Rows::launches)) {
    case Rows::launches:
      return csv_.finish(out_, report.launches);
    case Rows::kernels:
      return csv_.finish(out_, report.kernels);
    case Rows::unmeasured:
      return csv_.finish(out_, report.unmeasured);
    case Rows::survey:
      if (!report.survey) throw Error("the report has no survey. Record one with kanalyze survey.");
      return csv_.finish(out_, report.survey->kernels);
  }
}

}  // namespace kanalyze::report
