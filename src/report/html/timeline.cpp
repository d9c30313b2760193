#include "report/html/timeline.hpp"

#include <fmt/format.h>

#include "base/units.hpp"
#include "report/html/data.hpp"
#include "report/html/page.hpp"
#include "report/sampled/limits.hpp"

namespace kanalyze::report {
namespace {

struct Track {
  std::string field;
  std::vector<Number> pct;
  KANALYZE_FIELDS(field, pct)
};

/// A GPU over the run, or the inside of a long kernel.
struct Course {
  std::string title, note;
  std::vector<double> time_ns;
  std::vector<Track> tracks;
  std::vector<std::optional<int>> groups;
  Number tail_pct;
  KANALYZE_FIELDS(title, note, time_ns, tracks, groups, tail_pct)
};

struct TimelineData {
  std::vector<Course> gpus, insides;
  std::vector<std::string> labels;  ///< Of the groups.
  KANALYZE_FIELDS(gpus, insides, labels)
};

Course course_of(std::string title, const Series& series) {
  Course course{.title = std::move(title), .time_ns = series.time_ns, .groups = series.groups};
  for (const auto& [field, pct] : series.values) course.tracks.push_back({field, pct});
  return course;
}

}  // namespace

void write_timeline(std::ostream& out, const Report& report) {
  TimelineData timeline;
  for (const GpuSampling& gpu : report.sampling) {
    timeline.gpus.push_back(
        course_of(fmt::format("GPU {}", gpu_number(report, gpu)), gpu.timeline));
  }
  static const std::vector<SurveyGroup> none;
  for (const SurveyGroup& group : report.survey ? report.survey->groups : none) {
    const std::string& label = timeline.labels.emplace_back(elide(group.label, 120));
    if (!group.sampled || !group.sampled->inside) continue;
    const double mean_ns = group.total_ns / static_cast<double>(group.launches);
    Course& inside = timeline.insides.emplace_back(
        course_of(fmt::format("{} ({})", label, format_duration(mean_ns)), *group.sampled->inside));
    inside.tail_pct = group.sampled->tail_pct;
    inside.note = group.sampled->verdict.reason;
    if (inside.tail_pct > 0) {
      inside.note +=
          fmt::format(" In the shaded tail, the last {}, under half of its warps are left.",
                      format_percent(inside.tail_pct));
    }
  }
  PageData data;
  data.add_raw(asset("timeline.html"));
  data.add_raw(R"(<script type="application/json" id="timeline-data">)");
  data.add(timeline);
  data.add_raw("</script>\n");
  data.flush(out);
}

}  // namespace kanalyze::report
