#include "host/commands.h"
#include "host/html/html_report.h"
#include "host/printable.h"
#include "host/report_files.h"
#include "host/report_formats.h"
#include "host/run_bundles.h"

namespace bpte {

int run_command(const RunArguments& arguments) {
  RunReport report;
  ReportFiles files;
  files.add("--json", arguments.json, [&] { return to_json(report); });
  files.add("--junit", arguments.junit, [&] { return to_junit(report); });
  files.add("--html", arguments.html, [&] { return to_html(to_json(report)); });
  Console console(stdout, arguments.verbose || arguments.choices.plan.timed);
  report = run_bundles(arguments, console);

  console.finish(report);
  for (const std::string& problem : report.problems) complain(problem);
  return files.write() ? report.exit_status() : kExitRunFailed;
}

}  // namespace bpte
