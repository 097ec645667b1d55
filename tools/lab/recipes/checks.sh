# Sourced by the recipes that test wakeline itself.  Run pack-program on OUT first.
# OUT/console.log names each failed check.
# shellcheck source=common.sh
. /lab/recipes/common.sh

cp -r /out/program /tmp/program
chmod -R a+rX /tmp/program
export PATH=/tmp/program:$PATH
[ -e /dev/fd ] || ln -s /proc/self/fd /dev/fd # for <(...)
failures=0

# check COMMAND...: the command must succeed.
check() {
	"$@" >/dev/null && return
	echo "FAILED: $*"
	failures=$((failures + 1))
}
has_event() { wakeline info --events --format csv "$1.data" | grep -E "^\"?$2\"?,[1-9]"; }

# both NAME ARGUMENT...: runs both programs' stat -x, into NAME.ours and NAME.perf.
both() {
	check wakeline stat -x, -o "$1.ours" "${@:2}"
	perf stat -x, "${@:2}" 2>"$1.perf" >/dev/null
}
# alike NAME FIELDS: those fields are the same on every line.
alike() { cmp <(grep '^[^#,]' "$1.ours" | cut -d, -f"$2") <(grep '^[^#,]' "$1.perf" | cut -d, -f"$2"); }
# within FILE PATTERN FIELD LOW HIGH: lines match, and that field of each is in the range.
within() {
	awk -F, -v pattern="$2" -v field="$3" -v low="$4" -v high="$5" '
		$0 ~ pattern { lines++; bad += $field + 0 < low || $field + 0 > high }
		END { exit bad || !lines }' "$1"
}
