# Measures each host with the tarball, and brings its record back as RESULTS/HOST.json. It leaves nothing on the hosts.
#
#   ansible-playbook -i hosts packaging/fleet.yml -e tarball=$PWD/dist/latfloor-0.4.0-x86_64.tar.gz -e results=$PWD/fleet
#
# Add -e '{"arguments": ["--quick"]}' for the arguments of latfloor run.
- name: Measure the latency floor of each host
  hosts: all
  gather_facts: false
  # Guests that share a host would disturb each other. Unlike serial, this goes on after a host has failed.
  throttle: 1
  vars:
    arguments: []
  tasks:
    - name: Make a folder to work in
      ansible.builtin.tempfile:
        state: directory
        # The cases that sync need a disk, and /tmp may be memory.
        path: /var/tmp
      register: work

    - name: Measure, and clean up whatever happens
      block:
        - name: Unpack latfloor
          ansible.builtin.unarchive:
            src: "{{ tarball }}"
            dest: "{{ work.path }}"
            extra_opts: [--strip-components=1]

        - name: Run it
          ansible.builtin.command:
            # Without a label, containers or cloned guests that share a boot would count as one host.
            argv: "{{ ['bin/latfloor', 'run', '--out', 'record.json', '--label=' ~ inventory_hostname] + arguments }}"
            chdir: "{{ work.path }}"
          register: run
          # With status 1 a case failed, and the record still holds the others.
          failed_when: run.rc not in [0, 1]
          changed_when: false

        - name: Fetch the record
          ansible.builtin.fetch:
            src: "{{ work.path }}/record.json"
            dest: "{{ results }}/{{ inventory_hostname }}.json"
            flat: true
      always:
        - name: Remove the folder
          ansible.builtin.file:
            path: "{{ work.path }}"
            state: absent
