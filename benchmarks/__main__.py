import argparse
import logging
import platform
import resource

from benchmarks.report import Report
from benchmarks.workloads import WORKLOADS
from tests.support.servers import Server

parser = argparse.ArgumentParser(prog="./dev bench")
parser.add_argument("workloads", nargs="*", help=f"default: all of {', '.join(WORKLOADS)}")
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--chart", help="write a chart of the ratios to this image file")
options = parser.parse_args()
if unknown := set(options.workloads) - WORKLOADS.keys():
    parser.error(f"no such workload: {', '.join(sorted(unknown))}")

# Some workloads end with locks held, or queue tasks behind their parent, on purpose.
logging.getLogger("leaselock").setLevel(logging.ERROR)

# Two of the peers hold a connection for each waiter.
_, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 50_000), most_files))

with Server("maxclients 19000", "tcp-backlog 4096") as server:
    version = server.admin.info("server")["redis_version"]
    print(f"Python {platform.python_version()}, Redis {version}, {platform.machine()}")
    print(f"Medians of {options.rounds} rounds; each ratio has its lowest and highest round.")
    report = Report(server, options.rounds)
    for name in options.workloads or WORKLOADS:
        WORKLOADS[name](report)
    if options.chart:
        report.chart(options.chart)
