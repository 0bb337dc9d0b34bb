# packaging/pack sets the variables.
name: holdfast
version: ${RELEASE}
version_schema: none
arch: ${ARCH}
section: admin
priority: optional
maintainer: Holdfast maintainers <maintainers@users.noreply.holdfast.example>
homepage: https://github.com/holdfast/holdfast
description: |
  backups, search and a live standby for a file server
  Holdfast takes deduplicated, compressed snapshots of directories and running
  databases, sends them to encrypted vaults, keeps every file searchable and
  keeps a standby host current. Its work goes on after a crash or a power cut.
recommends: [ca-certificates]
suggests: [bash-completion]

# The package owns neither holdfast.yaml nor /var/lib/holdfast, so nothing that dpkg does can touch settings, keys or snapshots.
contents:
  - {src: "${STAGE}/usr", dst: /usr, type: tree, expand: true}
  - {src: "${STAGE}/usr/share/doc/holdfast/examples/holdfast.yaml", dst: /etc/holdfast/holdfast.example.yaml, type: config|noreplace, expand: true}
  - {src: packaging/deb/lintian-overrides, dst: /usr/share/lintian/overrides/holdfast, file_info: {mode: 0644}}
scripts:
  postinstall: packaging/deb/postinst
  preremove: packaging/deb/prerm
  postremove: packaging/deb/postrm
