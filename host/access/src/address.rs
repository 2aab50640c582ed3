//! Decides which addresses are on the public internet. A wildcard grant reaches only those.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use ipnet::IpNet;
use url::Host;

static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    [
        "0.0.0.0/8",        // this network
        "10.0.0.0/8",       // private
        "100.64.0.0/10",    // carrier-grade NAT, and many VPNs
        "127.0.0.0/8",      // loopback
        "168.63.129.16/32", // Azure's host agent
        "169.254.0.0/16",   // link-local, and cloud metadata
        "172.16.0.0/12",    // private
        "192.0.0.0/24",     // protocol assignments
        "192.0.2.0/24",     // documentation
        "192.88.99.0/24",   // 6to4 relays
        "192.168.0.0/16",   // private
        "198.18.0.0/15",    // benchmarking
        "198.51.100.0/24",  // documentation
        "203.0.113.0/24",   // documentation
        "224.0.0.0/3",      // multicast, reserved and broadcast
        "2001::/23",        // protocol assignments, Teredo among them
        "2001:db8::/32",    // documentation
        "2002::/16",        // 6to4
        "3fff::/20",        // documentation
    ]
    .map(|block| block.parse().expect("the table holds valid blocks"))
    .into()
});

/// Whether an address is on the public internet.
pub(crate) fn is_public(address: IpAddr) -> bool {
    let address = match address {
        IpAddr::V6(v6) => embedded_ipv4(v6).map_or(address, IpAddr::V4),
        IpAddr::V4(_) => address,
    };
    // All global IPv6 addresses lie in 2000::/3.
    let is_global = !matches!(address, IpAddr::V6(v6) if v6.segments()[0] >> 13 != 1);
    is_global && !NOT_PUBLIC.iter().any(|block| block.contains(&address))
}

/// Whether a host can be public, as far as one can tell without resolving it.
pub(crate) fn may_be_public(host: &Host<&str>) -> bool {
    match *host {
        Host::Domain(_) => !is_loopback(host),
        Host::Ipv4(address) => is_public(address.into()),
        Host::Ipv6(address) => is_public(address.into()),
    }
}

/// Whether a host means this machine, judging by its text alone.
pub(crate) fn is_loopback(host: &Host<&str>) -> bool {
    match *host {
        Host::Domain(name) => name == "localhost" || name.ends_with(".localhost"),
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.to_canonical().is_loopback(),
    }
}

/// The IPv4 address behind an IPv4-mapped or NAT64 one.
fn embedded_ipv4(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0x64, 0xff9b, 0, 0, 0, 0, ..] => Some(Ipv4Addr::from_bits(address.to_bits() as u32)),
        _ => address.to_ipv4_mapped(),
    }
}
