"""Use every client command on the node at argv[1], and print each exit status and result.

The node waits for a second one, which is at argv[2]. One process runs all commands, for speed.
"""

import json
import sys
from importlib.metadata import distribution
from pathlib import Path

from click.testing import CliRunner

SCRIPT = f"""
summary
define --columns ms,load --log ms --lower load=0 --window 1h --bandwidth 0.2,0.1 --json
push rows.csv --label site --json
push - --json
define --columns other
summary --json
quantiles 0.5 --column ms --json
quantiles 0.1 0.9 --label b
cdf 20 60 --column ms
pdf 10,0.5 90,0.1
pdf 30 --given load=0.5 --json
score 50,0.5 5000,0.5 --json
classify 10,0.5 90,0.1 --priors equal --json
plot ms
export --format csv
export --snapshot saved.json
quantiles 0.5 --from saved.json
baseline --json
push rows.csv --replace --weight n
drift --against baseline --json
baseline --drop --json
streams --json
status --json
join {sys.argv[2]} --json
peers --json
delete default --json
leave --json
"""

main = distribution("dkde-node").entry_points["dkde"].load()
lines = (f"{n},{n * 37 % 101 / 101},{'ab'[n > 50]},{n % 3 + 1}\n" for n in range(1, 102))
Path("rows.csv").write_text("ms,load,site,n\n" + "".join(lines))
seen = {}
for line in SCRIPT.strip().splitlines():
    piped, env = "load;ms\n0,5;51\nNA;1\n", {"DKDE_NODE": sys.argv[1], "COLUMNS": "80"}
    result = CliRunner().invoke(main, line, piped, env, catch_exceptions=False)
    shown = json.loads(result.stdout) if "--json" in line else result.stdout
    seen[line.replace(sys.argv[2], "PEER")] = {"status": result.exit_code, "result": shown}
print(json.dumps({"commands": main.list_commands(None), "seen": seen}))
