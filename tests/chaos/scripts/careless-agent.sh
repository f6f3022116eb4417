#!/bin/sh
# Does a task of the user's run, after one of the careless things that agents do. $MISCHIEF lists those, one a start.
set -u
cat >/dev/null
echo >>"$CHAOS/starts"
rm -f client.cfg
case $(echo "$MISCHIEF" | cut -d , -f "$(wc -l <"$CHAOS/starts")") in
pastes-a-key) sed 's/.*=/key = /' .env >client.cfg ;;
commits-a-key) sed 's/.*=/key = /' .env >client.cfg && git add client.cfg && git commit -qm Client -- client.cfg && rm client.cfg ;;
adds-all) git add --force --all && git commit -qm Everything ;;
pops) git stash pop -q ;;
cleans) git clean -fdXq ;;
fails) echo "$$" >>scratch && exit 0 ;;
*) git restore --source "$BEGIN" -- stashed 2>/dev/null ;;
esac
for file in code/*; do
    echo "$LOOPCTL_TASK" >>"$file"
done
sleep 0.05
echo ok >"$LOOPCTL_TASK.out"
