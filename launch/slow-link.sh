#!/usr/bin/env bash
# Runs a command on two ranks that are two hosts to MPI: each has its own host name and network
# namespace, and they talk TCP over a link of RATE. It needs root, iproute2 and Open MPI.
#   launch/slow-link.sh 200mbit target/release/solver bench mhd-overlap --threads 1
set -euo pipefail

(($# >= 2)) || {
  echo "usage: $0 RATE COMMAND..." >&2
  exit 2
}

# All that follows happens in namespaces that end with this script.
if [[ -z ${SLOW_LINK_INSIDE:-} ]]; then
  SLOW_LINK_INSIDE=1 exec unshare --net --mount "$0" "$@"
fi
rate=$1
shift
mount -t tmpfs tmpfs /run
mkdir /run/netns

# A bridge joins the launcher and the two hosts. Only what a host sends is slowed.
ip link set lo up
ip link add name switch type bridge
ip address add 10.0.0.100/24 dev switch
ip link set switch up
for number in 1 2; do
  host=10.0.0.$number
  ip netns add "$host"
  ip link add name "port$number" type veth peer name card netns "$host"
  ip link set "port$number" master switch up
  ip -n "$host" link set lo up
  ip -n "$host" address add "$host/24" dev card
  ip -n "$host" link set card up
  tc -n "$host" qdisc add dev card root tbf rate "$rate" burst 32kb limit 16mb
done

# Stands in for ssh.
cat >/run/enter <<'END'
#!/bin/sh
host=$1
shift
exec ip netns exec "$host" unshare --uts sh -c "hostname host${host##*.} && $*"
END
chmod +x /run/enter

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
exec mpirun --host 10.0.0.1,10.0.0.2 -n 2 --bind-to none \
  --mca plm_rsh_agent /run/enter --mca pml ob1 --mca btl tcp,self "$@"
