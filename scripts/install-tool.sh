#!/bin/sh
# Usage: install-tool.sh COMMAND PACKAGE
# Unless COMMAND is on PATH, installs PACKAGE with the system's package manager, or prints the line to type.
has() { command -v "$1" >/dev/null 2>&1; }
has "$1" && exit 0
package=$2
exec >&2

needs_root=yes
if has apt-get; then install="apt-get update -qq; apt-get install -y -qq $package"
elif has dnf; then install="dnf install -y $package"
elif has pacman; then install="pacman -S --noconfirm $package"
elif has zypper; then install="zypper install -y $package"
elif has apk; then install="apk add $package"
elif has brew; then install="brew install $package" needs_root=no
else
    echo "Mousetrap needs $package. Install it, put it on PATH and try again."
    exit 1
fi

echo "Installing $package..."
if [ $needs_root = no ] || [ "$(id -u)" = 0 ]; then
    sh -c "$install" && exit 0
elif has sudo && { [ -t 0 ] || sudo -n true 2>/dev/null; }; then
    sudo sh -c "$install" && exit 0
fi
[ $needs_root = yes ] && install="sudo ${install#*; }"
echo "Mousetrap needs $package and could not install it. Type:"
echo "    $install"
exit 1
