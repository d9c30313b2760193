#include "run/origins/resolve.hpp"

#include "run/assemble.hpp"
#include "run/diagnosis.hpp"
#include "run/origins/region.hpp"
#include "run/origins/site_resolver.hpp"

namespace kanalyze::run {
namespace {

/// The index of each site's origin, both counted from 1.
std::vector<std::uint32_t> add_origins(activity::Process& process,
                                       const journal::OriginTables& tables, Binaries& binaries) {
  SiteResolver sites(tables, binaries);
  std::map<Origin, std::uint32_t> known;
  std::vector<std::uint32_t> indices(tables.sites.size() + 1);
  for (journal::Entry site = 1; site < indices.size(); ++site) {
    auto origin = sites.resolve(site);
    if (!origin) continue;
    const auto [entry, is_new] = known.try_emplace(*origin, known.size() + 1);
    if (is_new) process.origins.push_back(std::move(*origin));
    indices[site] = entry->second;
  }
  return indices;
}

}  // namespace

bool resolve_origins(activity::Run& run, const journal::Journals& journals, Report& report) {
  if (!keep_region(run, journals)) {
    add_warning(report, why_region_is_empty(journals, report.options));
    return false;
  }
  Binaries binaries(journals);
  std::vector<std::vector<std::uint32_t>> indices;
  indices.reserve(journals.size());
  for (std::size_t i = 0; i < journals.size(); ++i) {
    indices.push_back(add_origins(run.processes[i], journals[i].origins, binaries));
  }
  run.for_each_event = [by_site = std::move(run.for_each_event),
                        indices = std::move(indices)](const activity::Run::Visitor& visit) {
    by_site([&](std::size_t process, activity::Event event) {
      const std::vector<std::uint32_t>& of_site = indices[process];
      event.origin = event.origin < of_site.size() ? of_site[event.origin] : 0;
      visit(process, event);
    });
  };
  return true;
}

}  // namespace kanalyze::run
