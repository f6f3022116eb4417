#!/bin/sh
# The reviewer of a plan job. It plays the next line of its script, and notes its verdict with every piece that it saw.

# shellcheck source=pieces.sh
. "$CHAOS_SCRIPTS/pieces.sh"
note review
take_lock
echo >>"$folder/reviews"
read -r seconds verdict <<LINE
$(sed -n "$(wc -l <"$folder/reviews")p" "$folder/review-script")
LINE
# Past the end of its script, it ships.
verdict=${verdict:-ship}
pieces=$(cat ./*.out ./*.junk 2>/dev/null)

# What it writes would pass verify, so only working in the judge's checkout keeps it from landing.
# It announces no removal, since the agent's piece has to outlive it.
case $verdict in
overwrite) echo "reviewer:right:$LOOPCTL_JOB:0:$$" >"$subject.out" && verdict=ship ;;
litter) write_piece "reviewer.$$.junk" reviewer junk && verdict=ship ;;
esac
sleep "${seconds:-0}"

# The note comes first, so that loopctl never has a verdict that the record lacks.
# shellcheck disable=SC2086 # Each piece is a word of its own.
note verdict "$verdict" "$subject" $pieces
case $verdict in
ship) echo SHIP ;;
reject) printf 'Write it again.\nNEEDS_WORK\n' ;;
person) printf 'A person has to decide this.\nNEEDS_HUMAN\n' ;;
esac
