#!/bin/sh
# Installs one package through the system's package manager, saying so first.
set -eu
sudo=sudo
[ "$(id -u)" = 0 ] && sudo=
for manager in apt-get dnf zypper pacman apk; do
  command -v $manager >/dev/null || continue
  echo "Installing $1 with $manager${sudo:+, through sudo}."
  case $manager in
    apt-get) $sudo apt-get update -qq || true; $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y "$1" ;;
    dnf | zypper) $sudo $manager install -y "$1" ;;
    pacman) $sudo pacman -S --noconfirm "$1" ;;
    apk) $sudo apk add "$1" ;;
  esac
  exit
done
echo "No known package manager is here. Install $1, then run this again." >&2
exit 1
