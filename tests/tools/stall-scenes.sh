#!/bin/sh
# Runs in the guest of scripts/guest.sh, and plants stalls beside a watch. For each scene it prints a line
# "scene KIND NAME STATUS", the watch's JSON Lines, and then the start and the length of each burst.
#
# Usage: stall-scenes.sh [planted] [lasting] [real-time] [hotplug] [suspended] [disk] [followed]
set -eu
nobody='start-stop-daemon --start --chuid nobody --pidfile /none --startas /latfloor/bin/latfloor --'
mkdir /c /etc
echo nobody:x:65534:65534::/:/bin/sh >/etc/passwd
mount -t cgroup2 none /c
echo +cpu >/c/cgroup.subtree_control
mkdir /c/other
# shellcheck disable=SC2016 # The wrapper expands it.
printf '#!/bin/sh\necho $$ >/c/other/cgroup.procs\nexec "$@"\n' >/bin/in-cgroup
chmod +x /bin/in-cgroup

# The arguments are the command for latfloor, and the watch's options.
begin() {
    : >truth
    : >log
    # shellcheck disable=SC2086 # Both are several words.
    $1 watch --json $2 >log &
    watch=$!
    until [ -s log ]; do kill -0 $watch && sleep 0.1 || exit; done
}

conclude() {
    status=0
    wait "$watch" || status=$?
    echo "scene $* $status" | tee /dev/console
    cat log truth
}

end() {
    sleep 0.3
    kill "$watch"
    conclude "$@"
}

# The arguments are the scene's name, the command for latfloor, the threshold, and what the bursts run under.
plant() {
    begin "$2" "--priority idle --threshold $3"
    $4 bursts 10 200 40 >truth
    end bursts "$1"
}

planted() {
    for threshold in 2ms 30ms; do
        plant "root,cgroup,$threshold" latfloor $threshold in-cgroup
        plant "root,setsid,$threshold" latfloor $threshold setsid
        plant "nobody,cgroup,$threshold" "$nobody" $threshold in-cgroup
        plant "nobody,setsid,$threshold" "$nobody" $threshold setsid
    done
    plant root,beside,15ms latfloor 15ms env
    plant nobody,beside,15ms "$nobody" 15ms env

    sleeper 900000 600 0 2000 >crowd &
    crowd=$!
    until [ -s crowd ]; do sleep 0.1; done
    plant root,crowd,15ms latfloor 15ms in-cgroup
    plant nobody,crowd,15ms "$nobody" 15ms in-cgroup
    kill $crowd
    sleep 1
}

# Even a thread of idle priority gets a turn every second or two, which would end the stall, unless its rival has the
# highest weight. That is the weight of the rival's cgroup or session, if it has one of its own.
lasting() {
    echo 10000 >/c/other/cpu.weight
    for wrapper in env in-cgroup setsid; do
        $wrapper taskset 2 bursts 1 0 60000 &
        hog=$!
        renice -n -20 -p $hog
        if [ $wrapper = setsid ] && [ -e /proc/$hog/autogroup ]; then
            until [ "$(cat /proc/$hog/comm)" = bursts ]; do sleep 0.1; done
            echo -20 >/proc/$hog/autogroup
        fi
        begin latfloor '--priority idle --cpus 1 --threshold 50ms --stop-after 1 --for 8s'
        conclude lasting "root,$wrapper"
        begin "$nobody" '--priority idle --cpus 1 --threshold 50ms --for 1s'
        conclude unfinished "nobody,$wrapper"
        kill $hog
    done
    echo 100 >/c/other/cpu.weight
}

real_time() {
    for user in root nobody; do
        begin "$([ $user = root ] && echo latfloor || echo "$nobody")" '--threshold 15ms'
        taskset 2 bursts 10 200 40 fifo >truth
        end bursts "real-time,$user"
    done
}

hotplug() {
    # With so long a sleep, the thread does not notice that its CPU was away.
    for interval in 1ms 1s; do
        begin latfloor "--priority idle --cpus 1 --threshold 15ms --interval $interval"
        echo 0 >/sys/devices/system/cpu/cpu1/online
        echo 1 >/sys/devices/system/cpu/cpu1/online
        sleep 1
        taskset 2 bursts 2 200 1500 fifo >truth
        end traced "hotplug,$interval"
    done
}

suspended() {
    begin latfloor '--priority idle --cpus 1 --threshold 15ms'
    echo +3 >/sys/class/rtc/rtc0/wakealarm
    echo mem >/sys/power/state
    sleep 1
    taskset 2 bursts 3 200 500 >truth
    end traced suspend
}

disk() {
    mkdir /disk
    mke2fs /dev/nvme0n1 >/dev/null
    mount -t ext4 /dev/nvme0n1 /disk
    begin latfloor '--disk /disk --threshold 1s --stop-after 1 --for 8s'
    fsfreeze --freeze /disk
    conclude lasting disk
    fsfreeze --unfreeze /disk

    # The watch is frozen in the middle of a sync, which is over long before the thaw.
    begin 'in-cgroup latfloor' '--disk /disk --threshold 1500ms'
    fsfreeze --freeze /disk
    sleep 0.5
    echo 1 >/c/other/cgroup.freeze
    fsfreeze --unfreeze /disk
    sleep 3
    echo 0 >/c/other/cgroup.freeze
    end frozen disk
}

# The arguments are the user, the right cause, the service's work for a request, and the line that plants the cause.
# The watch's lines are followed by its report on the service's slow requests.
follow() {
    in-cgroup taskset 2 service 1 5 "$3" >requests &
    service=$!
    sleep 0.2
    begin "$([ "$1" = root ] && echo latfloor || echo "$nobody")" "--pid $service"
    : >requests
    eval "$4"
    sleep 0.3
    kill "$watch" "$service"
    conclude followed "$1,$2"
    tr -d '\0' <requests | latfloor report log --events - --slower-than 15ms --json | tr -d '\n'
    echo
    echo max >/c/other/cpu.max
    echo 100 >/c/other/cpu.weight
}

followed() {
    for user in root nobody; do
        follow $user task 1000 'echo 1 >/c/other/cpu.weight; taskset 2 bursts 16 200 40 >/dev/null'
        follow $user throttled 5000 'echo 10000 100000 >/c/other/cpu.max; sleep 1.5'
        follow $user stopped 1000 'for _ in 1 2 3 4 5; do echo 1 >/c/other/cgroup.freeze; sleep 0.1; echo 0 >/c/other/cgroup.freeze; sleep 0.1; done'
        follow $user own 30000 'sleep 1'
    done
}

for part in "$@"; do
    "$(echo "$part" | tr - _)"
done
